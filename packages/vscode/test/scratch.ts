/** A throwaway copy of the test workspace, with interpreters that say which of them was used. */

import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { PACKAGE, required } from "./workbench";

export class Scratch {
  readonly folder = fs.mkdtempSync(path.join(tmpdir(), "fxhost-"));
  /** A link, as `/tmp` is on macOS, so Python and the editor spell each path differently. */
  readonly workspace = path.join(this.folder, "shop");
  readonly env: NodeJS.ProcessEnv = {
    ...process.env,
    // Test hosts stay warm, as on a developer's machine.
    CI: undefined,
    PYTEST_ADDOPTS: "-p no:asyncio -p no:hypothesispytest",
    XDG_RUNTIME_DIR: this.folder,
    SELECTED_INTERPRETER: this.path("selected-python"),
  };

  constructor() {
    fs.cpSync(`${PACKAGE}/test/workspace`, `${this.folder}/real`, { recursive: true });
    fs.symlinkSync(`${this.folder}/real`, this.workspace);
    this.interpreter(".venv/bin/python", "venv");
    this.interpreter("configured-python", "setting");
    this.interpreter("selected-python", "extension");
    // Without its site-packages, this one has no fxhost.
    this.interpreter("reports/.venv/bin/python", "bare", "-S");
  }

  get pythonHasRun(): boolean {
    return fs.existsSync(`${this.folder}/started`);
  }

  path(name: string): string {
    return path.join(this.workspace, name);
  }

  has(name: string): boolean {
    return fs.existsSync(this.path(name));
  }

  write(name: string, text: string, mode = 0o644): void {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text, { mode });
  }

  replace(name: string, before: string, after: string): void {
    this.write(name, fs.readFileSync(this.path(name), "utf8").replace(before, after));
  }

  delete(name: string): void {
    fs.rmSync(this.path(name));
  }

  remove(): void {
    for (const project of fs.readdirSync(`${PACKAGE}/test/workspace`)) {
      const options = { cwd: this.path(project), env: this.env };
      spawnSync(required("PYTHON"), ["-m", "fxhost", "--stop-host"], options);
    }
    fs.rmSync(this.folder, { recursive: true, maxRetries: 5 });
  }

  private interpreter(name: string, source: string, flags = ""): void {
    const python = `INTERPRETER=${source} exec "$PYTHON" ${flags} "$@"`;
    this.write(name, `#!/bin/sh\ntouch '${this.folder}/started'\n${python}\n`, 0o755);
  }
}
