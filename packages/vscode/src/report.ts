/** Showing one project's results in the editor. */

import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import type { Entry } from "./listing";
import type { Change, TestNode } from "./server";
import { childrenOf, type Tree } from "./tree";

/**
 * The editor redraws the groups above a test for each duration, and each redraw is slower than the
 * last. So a large run shows only the durations worth reading, and does not mark tests as queued.
 */
const LARGE_RUN = 1000;
const NOTABLE_MILLISECONDS = 100;

export class Report {
  private readonly unfinished: Set<vscode.TestItem>;
  private readonly isLarge: boolean;
  private readonly counts = new Map<string, number>();

  constructor(
    private readonly run: vscode.TestRun,
    private readonly tree: Tree,
    wanted: readonly vscode.TestItem[],
  ) {
    this.unfinished = new Set(wanted.flatMap(leavesOf));
    this.isLarge = this.unfinished.size > LARGE_RUN;
    if (!this.isLarge) for (const leaf of this.unfinished) run.enqueued(leaf);
  }

  update(changes: Change[]): void {
    // Each state costs a message to the window, and a quick test has three in one batch.
    const latest = new Map(changes.map((change) => [change.node.uid, change]));
    for (const change of latest.values()) this.show(this.tree.ensure(entryOf(change)), change.node);
  }

  write(text: string, item?: vscode.TestItem): void {
    const lines = `${stripVTControlCharacters(text).trimEnd()}\n`;
    this.run.appendOutput(lines.replace(/\r?\n/g, "\r\n"), undefined, item);
  }

  summarize(): void {
    const counts = Array.from(this.counts, ([state, count]) => `${count} ${state}`);
    this.write(`${this.tree.root.label}: ${counts.join(", ") || "no tests ran"}`);
  }

  /** Fail the project. Left alone, the tests without a result would show as skipped. */
  fail(reason: string): void {
    this.write(reason);
    for (const leaf of this.unfinished) this.run.errored(leaf, []);
    this.run.errored(this.tree.root, new vscode.TestMessage(reason));
  }

  private show(item: vscode.TestItem, node: TestNode): void {
    const { "execution-state": state, "time.duration-ms": time = 0 } = node;
    const duration = this.isLarge && time < NOTABLE_MILLISECONDS ? undefined : time;
    // The editor itself shows as skipped whatever a cancelled run leaves without a result.
    const isCutOff = state === "canceled" || state === "skipped";
    if (isCutOff && this.run.token.isCancellationRequested) return;
    switch (state) {
      case undefined:
      case "discovered":
        return;
      case "in-progress":
        this.run.started(item);
        return;
      case "passed":
        this.run.passed(item, duration);
        break;
      case "skipped":
        this.run.skipped(item);
        break;
      case "failed":
        this.run.failed(item, this.messageOf(item, node), duration);
        break;
      default:
        this.run.errored(item, this.messageOf(item, node), duration);
    }
    this.unfinished.delete(item);
    this.counts.set(state, (this.counts.get(state) ?? 0) + 1);
    const account = node["error.stacktrace"] ?? node["error.message"];
    const output = paragraphs(account, node.standardOutput, node.standardError);
    if (output) this.write(`${state} ${node.uid}\n${output}`, item);
  }

  private messageOf(item: vscode.TestItem, node: TestNode): vscode.TestMessage {
    const { "assert.expected": expected, "assert.actual": actual } = node;
    const text = paragraphs(node["error.message"], node["error.stacktrace"]);
    const message =
      expected === undefined || actual === undefined
        ? new vscode.TestMessage(text)
        : vscode.TestMessage.diff(text, expected, actual);
    const file = node["fxhost.failed-at.file"];
    if (file) {
      const line = new vscode.Position(node["fxhost.failed-at.line"] - 1, 0);
      message.location = new vscode.Location(this.tree.fileUri(file), line);
    } else if (item.uri && item.range) {
      message.location = new vscode.Location(item.uri, item.range.start);
    }
    return message;
  }
}

function leavesOf(item: vscode.TestItem): vscode.TestItem[] {
  if (item.children.size) return childrenOf(item).flatMap(leavesOf);
  return item.parent ? [item] : [];
}

function entryOf({ node, parent }: Change): Entry {
  const { "location.line-start": lineStart, "location.line-end": lineEnd } = node;
  const file = node["location.file"];
  return {
    uid: node.uid,
    displayName: node["display-name"],
    parentUid: parent ?? undefined,
    location: file === undefined ? undefined : { file, lineStart, lineEnd },
  };
}

function paragraphs(...texts: (string | undefined)[]): string {
  return texts.flatMap((text) => text?.trimEnd() || []).join("\n\n");
}
