/** `--list-tests json`. */

import { text } from "node:stream/consumers";
import { Command, type Place } from "./command";

const ZERO_TESTS = 8;

/** A test or a group. Its uid is opaque, and its lines count from 1. */
export interface Entry {
  uid: string;
  displayName: string;
  parentUid?: string | undefined;
  kind?: "folder" | "file" | "class" | "function";
  location?: { file: string; lineStart: number; lineEnd: number } | undefined;
  traits?: { key: string; value: string }[];
  notRunnable?: string;
}

/** List a project's groups, parents first, and then its tests. */
export async function listTests(place: Place, signal: AbortSignal): Promise<Entry[]> {
  const command = new Command(place, ["--list-tests", "json"], signal);
  const [output] = await Promise.all([text(command.process.stdout), command.ended(0, ZERO_TESTS)]);
  const listing: { schemaVersion: number; groups: Entry[]; tests: Entry[] } = JSON.parse(output);
  if (listing.schemaVersion !== 1) {
    throw new Error("This fxhost is newer than the extension. Update the extension.");
  }
  return [...listing.groups, ...listing.tests];
}
