/** A project's tests as the editor's items. */

import { realpathSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Entry } from "./listing";

const END_OF_LINE = 10_000;

export class Tree {
  readonly root: vscode.TestItem;
  private readonly realFolder: string;
  private items = new Map<string, vscode.TestItem>();

  constructor(
    private readonly controller: vscode.TestController,
    private readonly folder: vscode.Uri,
  ) {
    this.realFolder = realpathSync(folder.fsPath);
    this.root = controller.createTestItem(`${folder}`, path.basename(folder.fsPath), folder);
    const place = path.posix.dirname(vscode.workspace.asRelativePath(folder));
    if (!path.isAbsolute(place) && place !== ".") this.root.description = place;
  }

  /** Show exactly these entries. An item that is still there keeps its results and its folding. */
  replace(entries: Entry[]): void {
    const items = new Map<string, vscode.TestItem>();
    const families = new Map<vscode.TestItem, vscode.TestItem[]>([[this.root, []]]);
    for (const entry of entries) {
      const parent = this.parentOf(entry, items);
      const known = this.items.get(entry.uid);
      const stays = known?.parent === parent && known.uri?.path === this.uriOf(entry)?.path;
      const item = stays ? known : this.create(entry);
      const siblings = families.get(parent) ?? [];
      describe(item, entry, parent, siblings.length);
      siblings.push(item);
      families.set(item, []);
      items.set(entry.uid, item);
    }
    for (const [parent, children] of families) parent.children.replace(children);
    this.items = items;
  }

  /** Return an entry's item, adding it if a run has found it before a listing did. */
  ensure(entry: Entry): vscode.TestItem {
    let item = this.items.get(entry.uid);
    if (!item) {
      const parent = this.parentOf(entry, this.items);
      item = this.create(entry);
      describe(item, entry, parent, parent.children.size);
      parent.children.add(item);
      this.items.set(entry.uid, item);
    }
    return item;
  }

  hasItemsIn(folder: vscode.Uri): boolean {
    return [...this.items.values()].some(({ uri }) => uri && pathInside(folder.fsPath, uri.fsPath));
  }

  /** Python follows links in a path, and the editor knows a file only by the path it opened. */
  fileUri(file: string): vscode.Uri {
    const name = pathInside(this.realFolder, file);
    return vscode.Uri.file(name ? path.join(this.folder.fsPath, name) : file);
  }

  private uriOf(entry: Entry): vscode.Uri | undefined {
    return entry.location && this.fileUri(entry.location.file);
  }

  private parentOf(entry: Entry, items: Map<string, vscode.TestItem>): vscode.TestItem {
    return (entry.parentUid !== undefined && items.get(entry.parentUid)) || this.root;
  }

  private create(entry: Entry): vscode.TestItem {
    return this.controller.createTestItem(entry.uid, "", this.uriOf(entry));
  }
}

/** A file's path from a folder, if it is in that folder. */
export function pathInside(folder: string, file: string): string | undefined {
  return file.startsWith(folder + path.sep) ? file.slice(folder.length + 1) : undefined;
}

export function childrenOf(item: vscode.TestItem): vscode.TestItem[] {
  return Array.from(item.children, ([, child]) => child);
}

/** The item, its parent, and so on up to its project. */
export function lineageOf(item: vscode.TestItem): vscode.TestItem[] {
  return item.parent ? [item, ...lineageOf(item.parent)] : [item];
}

function describe(
  item: vscode.TestItem,
  entry: Entry,
  parent: vscode.TestItem,
  position: number,
): void {
  const { location, kind, traits = [] } = entry;
  // The editor would draw `$(name)` as an icon.
  item.label = entry.displayName.replace(/\$\([a-z\d-]+(~[a-z]+)?\)/gi, "\\$&");
  // Folders and files are sorted by name. In a file, `[10]` must not come before `[2]`.
  const inFile = parent.parent && parent.uri;
  item.sortText = inFile ? `${position}`.padStart(7, "0") : undefined;
  item.error = entry.notRunnable;
  item.tags = traits.map(({ key, value }) => new vscode.TestTag(value ? `${key}=${value}` : key));
  item.range =
    location && kind !== "folder" && kind !== "file"
      ? new vscode.Range(location.lineStart - 1, 0, location.lineEnd - 1, END_OF_LINE)
      : undefined;
}
