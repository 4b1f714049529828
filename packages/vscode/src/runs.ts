/** Turning the editor's request into a run in each project that it touches. */

import * as vscode from "vscode";
import { reasonOf } from "./command";
import { attach } from "./debugger";
import { oneAtATime } from "./one-at-a-time";
import type { Project } from "./project";
import { Report } from "./report";
import type { WantedNode } from "./server";
import { childrenOf, lineageOf } from "./tree";

type Items = readonly vscode.TestItem[];

export async function runTests(
  controller: vscode.TestController,
  projects: Map<string, Project>,
  request: vscode.TestRunRequest,
  token: vscode.CancellationToken,
): Promise<void> {
  const run = controller.createTestRun(request);
  const cancel = new vscode.CancellationTokenSource();
  const links = [token, run.token].map((from) =>
    from.onCancellationRequested(() => cancel.cancel()),
  );
  const debug = request.profile?.kind === vscode.TestRunProfileKind.Debug;
  try {
    await Promise.all(
      [...projects.values()].map((project) =>
        runProject(project, wantedItems(project, request), run, debug, cancel),
      ),
    );
  } finally {
    run.end();
    vscode.Disposable.from(...links, cancel).dispose();
  }
}

/** Run the request's tests in a project each time that project changes, until `token` fires. */
export function runContinuously(
  controller: vscode.TestController,
  projects: Map<string, Project>,
  request: vscode.TestRunRequest,
  token: vscode.CancellationToken,
): void {
  for (const [id, project] of projects) {
    const rerun = oneAtATime(async () => {
      if (token.isCancellationRequested || !wantedItems(project, request).length) return;
      await runTests(controller, new Map([[id, project]]), request, token);
    });
    const watching = project.onDidChange(rerun);
    token.onCancellationRequested(() => watching.dispose());
  }
}

async function runProject(
  project: Project,
  items: Items,
  run: vscode.TestRun,
  debug: boolean,
  cancel: vscode.CancellationTokenSource,
): Promise<void> {
  if (!items.length) return;
  const report = new Report(run, project.tree, items);
  const tests = items.includes(project.tree.root) ? undefined : items.map(nodeOf);
  const awaitingDebugger = async (port: number) => {
    const attached = await attach(project.folder, port, run, cancel.token).catch(() => false);
    if (!attached) cancel.cancel();
  };
  try {
    const server = await project.connect();
    await server.run(
      { tests, "fxhost.debug": debug },
      {
        changed: (changes) => report.update(changes),
        wrote: (text) => report.write(text),
        awaitingDebugger: (port) => void awaitingDebugger(port),
      },
      cancel.token,
    );
    report.summarize();
  } catch (error) {
    if (!cancel.token.isCancellationRequested) report.fail(reasonOf(error));
  }
}

/**
 * The fewest items that cover what a request wants of a project. A group is left whole where it
 * can be, so that a test that was written a moment ago runs with it.
 */
function wantedItems({ tree }: Project, { include, exclude = [] }: vscode.TestRunRequest): Items {
  const excluded = new Set(exclude);
  const split = new Set(exclude.flatMap(lineageOf));
  const cover = (item: vscode.TestItem): Items => {
    if (excluded.has(item)) return [];
    return split.has(item) ? childrenOf(item).flatMap(cover) : [item];
  };
  return (include ?? [tree.root])
    .filter((item) => lineageOf(item).includes(tree.root))
    .flatMap(cover);
}

function nodeOf({ id, label, children }: vscode.TestItem): WantedNode {
  return { uid: id, "display-name": label, "node-type": children.size ? "group" : "action" };
}
