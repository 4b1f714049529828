/** A folder with a `testconfig.toml`: its tree, kept up to date, and its server. */

import * as vscode from "vscode";
import { type Place, reasonOf, SetupError } from "./command";
import type { Interpreters } from "./interpreters";
import { listTests } from "./listing";
import { oneAtATime } from "./one-at-a-time";
import { Server } from "./server";
import { pathInside, Tree } from "./tree";

/** Saving several files, or switching branch, counts as one change. */
const QUIET_MILLISECONDS = 100;
const SOURCE = /\.(py|toml|ini|cfg)$/i;

/** Whether a relative path leads into a tool's folder, such as `.venv` or `.python_packages`. */
export function isVendored(relativePath: string): boolean {
  const folders = relativePath.split(/[\\/]/).slice(0, -1);
  return folders.some((name) => /^(\..+|__pycache__|node_modules|site-packages)$/.test(name));
}

export class Project {
  readonly tree: Tree;
  readonly refresh = oneAtATime(() => this.list());
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly closing = new AbortController();
  private readonly watchers: vscode.Disposable;
  private quiet: NodeJS.Timeout | undefined;
  private server: Server | undefined;

  constructor(
    readonly folder: vscode.Uri,
    private readonly controller: vscode.TestController,
    private readonly interpreters: Interpreters,
    private readonly log: vscode.OutputChannel,
  ) {
    this.tree = new Tree(controller, folder);
    controller.items.add(this.tree.root);
    const files = vscode.workspace.createFileSystemWatcher(
      new vscode.RelativePattern(folder, "**"),
    );
    // Data files count only when the user saves them: tests write some, and would rerun for ever.
    const isSource = (uri: vscode.Uri) => SOURCE.test(uri.path);
    this.watchers = vscode.Disposable.from(
      files.onDidCreate((uri) => this.notice(uri, isSource)),
      files.onDidChange((uri) => this.notice(uri, isSource)),
      files.onDidDelete((uri) =>
        this.notice(uri, () => isSource(uri) || this.tree.hasItemsIn(uri)),
      ),
      vscode.workspace.onDidSaveTextDocument(({ uri }) => this.notice(uri, () => !isSource(uri))),
      files,
    );
  }

  /** Return the server, which stays resident so that a run does not wait for Python to start. */
  async connect(): Promise<Server> {
    const place = await this.place();
    if (!this.server?.isAlive) this.server = new Server(place);
    return this.server;
  }

  /** Start over, as after a change of interpreter or an upgrade of fxhost. */
  reload(): Promise<void> {
    this.server?.exit();
    return this.refresh();
  }

  dispose(): void {
    clearTimeout(this.quiet);
    this.closing.abort();
    this.server?.hangUp();
    this.watchers.dispose();
    this.changed.dispose();
    this.controller.items.delete(this.tree.root.id);
  }

  private notice(uri: vscode.Uri, matters: (uri: vscode.Uri) => boolean): void {
    const name = pathInside(this.folder.fsPath, uri.fsPath);
    if (!name || isVendored(name) || !matters(uri)) return;
    clearTimeout(this.quiet);
    this.quiet = setTimeout(() => {
      this.changed.fire();
      void this.refresh();
    }, QUIET_MILLISECONDS);
  }

  private async list(): Promise<void> {
    const { root } = this.tree;
    root.busy = true;
    try {
      this.tree.replace(await listTests(await this.place(), this.closing.signal));
      root.error = undefined;
    } catch (error) {
      if (this.closing.signal.aborted) return;
      const reason = reasonOf(error);
      if (error instanceof SetupError && root.error !== reason) void this.announce(reason);
      root.error = reason;
    } finally {
      root.busy = false;
    }
  }

  private async announce(problem: string): Promise<void> {
    if (!(await vscode.window.showErrorMessage(problem, "Try Again"))) return;
    this.tree.root.error = undefined;
    await this.reload();
  }

  private async place(): Promise<Place> {
    return {
      python: await this.interpreters.find(this.folder),
      folder: this.folder.fsPath,
      log: (text) => this.log.append(text),
    };
  }
}
