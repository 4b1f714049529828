/** Attaching to the debugpy in a test host, which needs no other extension. */

import { realpathSync } from "node:fs";
import * as vscode from "vscode";
import { LOOPBACK } from "./server";

const TYPE = "fxhost";

export function registerDebugger(): vscode.Disposable {
  return vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
    createDebugAdapterDescriptor: ({ configuration }) =>
      new vscode.DebugAdapterServer(configuration.connect.port, LOOPBACK),
  });
}

/**
 * Return whether a session started. It detaches when `token` fires, since a test that is held at
 * a breakpoint cannot be cancelled.
 */
export async function attach(
  folder: vscode.Uri,
  port: number,
  testRun: vscode.TestRun,
  token: vscode.CancellationToken,
): Promise<boolean> {
  if (token.isCancellationRequested) return false;
  const connect = { host: LOOPBACK, port };
  // If the folder's path has a link in it, this keeps the editor from opening each file twice.
  const pathMappings = [{ localRoot: folder.fsPath, remoteRoot: realpathSync(folder.fsPath) }];
  const starting = vscode.debug.onDidStartDebugSession((session) => {
    if (session.type !== TYPE || session.configuration.connect.port !== port) return;
    token.onCancellationRequested(() => vscode.debug.stopDebugging(session));
  });
  try {
    return await vscode.debug.startDebugging(
      vscode.workspace.getWorkspaceFolder(folder),
      { type: TYPE, request: "attach", name: "Debug tests", connect, pathMappings },
      { testRun },
    );
  } finally {
    starting.dispose();
  }
}
