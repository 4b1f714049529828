/** The entry point: one test controller, with a project for each `testconfig.toml`. */

import * as vscode from "vscode";
import { registerDebugger } from "./debugger";
import { Interpreters } from "./interpreters";
import { oneAtATime } from "./one-at-a-time";
import { isVendored, Project } from "./project";
import { runContinuously, runTests } from "./runs";

const CONFIG_FILES = "**/testconfig.toml";

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("fxhost");
  const controller = vscode.tests.createTestController("fxhost", "fxhost");
  const configs = vscode.workspace.createFileSystemWatcher(CONFIG_FILES, false, true, false);
  const projects = new Map<string, Project>();
  const interpreters = await Interpreters.create();

  const findProjects = oneAtATime(async () => {
    const roots = new Map<string, vscode.Uri>();
    for (const file of await vscode.workspace.findFiles(CONFIG_FILES)) {
      const root = vscode.Uri.joinPath(file, "..");
      if (!isVendored(vscode.workspace.asRelativePath(file, false))) roots.set(`${root}`, root);
    }
    for (const [id, project] of projects) {
      if (roots.delete(id)) continue;
      projects.delete(id);
      project.dispose();
    }
    for (const [id, root] of roots) {
      const project = new Project(root, controller, interpreters, log);
      projects.set(id, project);
      void project.refresh();
    }
  });

  const reload = async () => {
    await Promise.all([findProjects(), ...[...projects.values()].map((each) => each.reload())]);
  };

  const run = (request: vscode.TestRunRequest, token: vscode.CancellationToken) =>
    (request.continuous ? runContinuously : runTests)(controller, projects, request, token);

  controller.refreshHandler = reload;
  controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true, undefined, true);
  controller.createRunProfile("Debug", vscode.TestRunProfileKind.Debug, run, true);
  context.subscriptions.push(
    { dispose: () => vscode.Disposable.from(...projects.values()).dispose() },
    configs.onDidCreate(findProjects),
    configs.onDidDelete(findProjects),
    vscode.workspace.onDidChangeWorkspaceFolders(findProjects),
    interpreters.onDidChange(reload),
    registerDebugger(),
    configs,
    controller,
    log,
  );
  await findProjects();
}
