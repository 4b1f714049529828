/** Starting `python -m fxhost`, and explaining how it ended. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";

/** The most that is kept of a command's error output: a server may live for days. */
const MAX_ERROR_CHARACTERS = 16_000;

/** The interpreter, or fxhost in it, is missing. */
export class SetupError extends Error {}

export interface Place {
  python: string;
  folder: string;
  log(text: string): void;
}

export class Command {
  readonly process: ChildProcessWithoutNullStreams;
  private errors = "";

  constructor(
    private readonly place: Place,
    args: string[],
    signal?: AbortSignal,
  ) {
    place.log(`${place.folder}> ${place.python} -m fxhost ${args.join(" ")}\n`);
    this.process = spawn(place.python, ["-m", "fxhost", ...args], {
      cwd: place.folder,
      windowsHide: true,
      signal,
      killSignal: "SIGKILL",
    });
    this.process.stdin.end();
    this.process.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.errors = (this.errors + text).slice(-MAX_ERROR_CHARACTERS);
      place.log(text);
    });
  }

  /** Wait for the command to end, and throw its reason unless it exits with one of `codes`. */
  async ended(...codes: number[]): Promise<void> {
    const { python } = this.place;
    const [code, signal] = await once(this.process, "close").catch((error: Error) => {
      if (this.process.pid !== undefined) throw error;
      throw new SetupError(
        `Python cannot be started (${error.message}). Select an interpreter, or set fxhost.python.`,
      );
    });
    if (codes.includes(code)) return;
    if (/: No module named fxhost\s*$/.test(this.errors)) {
      throw new SetupError(
        `fxhost is not installed for ${python}. Select another interpreter, or install fxhost ` +
          `from your clone of it: "${python}" -m pip install "path/to/fxhost[debugpy]"`,
      );
    }
    throw new Error(this.errors.trim() || `fxhost ended with ${code ?? signal}.`);
  }
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
