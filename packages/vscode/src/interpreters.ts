/** Which Python runs fxhost for a project. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const WINDOWS = process.platform === "win32";

/** The part of the Python extension's API that is used here. */
interface Environments {
  getActiveEnvironmentPath(resource: vscode.Uri): { path: string };
  resolveEnvironment(active: {
    path: string;
  }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

export class Interpreters {
  private constructor(private readonly environments: Environments | undefined) {}

  static async create(): Promise<Interpreters> {
    type Api = { environments?: Environments } | undefined;
    const extension = vscode.extensions.getExtension<Api>("ms-python.python");
    // The editor reports an extension that fails to start, and the other sources still work.
    const api = await extension?.activate().then(undefined, () => undefined);
    return new Interpreters(api?.environments);
  }

  /** The Python extension's choice, else the setting, else the nearest `.venv`, else `PATH`. */
  async find(root: vscode.Uri): Promise<string> {
    const workspace = (vscode.workspace.getWorkspaceFolder(root)?.uri ?? root).fsPath;
    return (
      (await this.selected(root)) ??
      configured(root, workspace) ??
      nearestVenv(root.fsPath, workspace) ??
      (WINDOWS ? "python" : "python3")
    );
  }

  onDidChange(listener: () => unknown): vscode.Disposable {
    const setting = vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("fxhost.python")) listener();
    });
    const selection = this.environments?.onDidChangeActiveEnvironmentPath(listener);
    return selection ? vscode.Disposable.from(setting, selection) : setting;
  }

  private async selected(root: vscode.Uri): Promise<string | undefined> {
    const active = this.environments?.getActiveEnvironmentPath(root);
    const resolved = active && (await this.environments?.resolveEnvironment(active));
    return resolved?.executable.uri?.fsPath;
  }
}

function configured(root: vscode.Uri, workspace: string): string | undefined {
  const python = vscode.workspace
    .getConfiguration("fxhost", root)
    .get("python", "")
    .replace(/^\$\{workspaceFolder\}/, () => workspace)
    .replace(/^~(?=[\\/])/, homedir);
  if (!python) return undefined;
  return python === path.basename(python) ? python : path.resolve(workspace, python);
}

function nearestVenv(folder: string, workspace: string): string | undefined {
  const python = path.join(folder, ".venv", WINDOWS ? "Scripts/python.exe" : "bin/python");
  if (existsSync(python)) return python;
  return folder.length > workspace.length
    ? nearestVenv(path.dirname(folder), workspace)
    : undefined;
}
