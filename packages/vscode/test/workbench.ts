/** A real VS Code (code-server in headless Chromium), and what a user can do in it. */

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

/** Only a failing test waits this long. */
const PATIENCE_MILLISECONDS = 240_000;
const ONE_TRY = { timeout: 10_000 };
export const PACKAGE = path.join(__dirname, "../..");
const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "terminal.integrated.gpuAcceleration": "off",
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

export function required(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Error(`${variable} is not set. Run this test through ci.sh.`);
  return value;
}

/** Retry a check until it passes. */
export async function eventually(check: () => unknown): Promise<void> {
  const deadline = Date.now() + PATIENCE_MILLISECONDS;
  for (;;) {
    try {
      await check();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

export class Workbench {
  page!: Page;
  private server: ChildProcess | undefined;
  private browser: Browser | undefined;

  /** Install the packaged extension in a new profile under `home`, and open `folder`. */
  async open(home: string, folder: string, variables: NodeJS.ProcessEnv): Promise<void> {
    const password = randomUUID();
    const url = await this.serve(home, { ...variables, PASSWORD: password });
    this.browser = await chromium.launch({
      executablePath: required("CHROMIUM"),
      handleSIGINT: false,
      args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
    this.page = await this.browser.newPage({ viewport: { width: 1280, height: 1000 } });
    this.page.setDefaultTimeout(PATIENCE_MILLISECONDS);
    await this.page.request.post(`${url}login`, { form: { password } });
    await this.page.goto(`${url}?folder=${encodeURIComponent(folder)}`);
  }

  async close(): Promise<void> {
    const { server } = this;
    this.server = undefined;
    if (server?.pid && server.exitCode === null) {
      process.kill(-server.pid, "SIGKILL");
      await once(server, "exit");
    }
    await this.browser?.close();
  }

  /** Run a command by its title in the palette. */
  async command(title: string): Promise<void> {
    await this.pick(`>${title}`, title);
  }

  async openFile(name: string, line: number): Promise<void> {
    await this.pick(`${name}:${line}`, name);
    await this.page.locator(".statusbar", { hasText: `Ln ${line},` }).waitFor();
  }

  async trust(): Promise<void> {
    await this.command("Workspaces: Manage Workspace Trust");
    await this.page.getByRole("button", { name: "Trust", exact: true }).click();
    await this.page.getByText("You trust this folder").waitFor();
    await this.command("View: Close All Editors");
    await this.showTests();
  }

  showTests(): Promise<void> {
    return this.command("Testing: Focus on Test Explorer View");
  }

  /** Wait until no run is under way, and the last has this score, such as "2/3". */
  async finished(score: string): Promise<void> {
    const summary = ".result-summary:not(:has(.codicon-modifier-spin))";
    await this.page.locator(summary, { hasText: score }).waitFor();
  }

  async hide(label: string): Promise<void> {
    await this.row(label).click({ button: "right" });
    await this.page.getByRole("menuitem", { name: "Hide Test" }).hover();
    await this.page.keyboard.press("Enter");
    await this.row(label).waitFor({ state: "detached" });
  }

  /** Press one of the buttons that appear on a test's row, such as "Run Test". */
  async press(label: string, button: string): Promise<void> {
    const row = this.row(label);
    await eventually(async () => {
      await row.hover(ONE_TRY);
      await row.getByLabel(button).click(ONE_TRY);
    });
  }

  /** Unfold the tree, and return its rows, indented, with the state of those that have run. */
  async tree(): Promise<string> {
    const folded = this.rows.and(this.page.locator("[aria-expanded=false]"));
    while (await folded.count()) await folded.first().locator(".monaco-tl-twistie").click(ONE_TRY);
    const rows = await this.rows.evaluateAll((elements) =>
      elements.map((row) => ({
        position: Number(row.dataset.index),
        level: Number(row.ariaLevel),
        name: [...row.querySelector(".label, .error").childNodes]
          .filter((part) => part.className !== "test-label-description")
          .map((part) => (part.nodeName === "BR" ? "\n" : part.textContent))
          .join("")
          .split("\n")[0],
        state: /\((Passed|Failed|Errored|Skipped)\)/.exec(row.ariaLabel)?.[0] ?? "",
      })),
    );
    return rows
      .sort((a, b) => a.position - b.position)
      .map(({ level, name, state }) => `${"  ".repeat(level - 1)}${name} ${state}`.trimEnd())
      .join("\n");
  }

  /** The numbers of the open file's lines that have such an icon in the gutter. */
  linesWith(icon: string): Promise<number[]> {
    return this.page
      .locator(`.editor-instance .glyph-margin-widgets .${icon}`)
      .evaluateAll((icons) =>
        icons
          .map((each) => Math.round(each.offsetTop / each.offsetHeight) + 1)
          .sort((a, b) => a - b),
      );
  }

  private get rows(): Locator {
    return this.page.locator(".test-explorer .monaco-list-row");
  }

  private row(label: string): Locator {
    return this.rows.and(this.page.locator(`[aria-label^="${label} ("]`));
  }

  private async pick(query: string, label: string): Promise<void> {
    const picker = this.page.locator(".quick-input-widget");
    // The picker closes when anything takes the focus, and offers only what was possible on opening.
    const choice = picker.getByText(label, { exact: true }).first();
    let timeout = 0;
    await eventually(async () => {
      timeout += 1000;
      if (await picker.isVisible()) await this.page.keyboard.press("Escape");
      await this.page.keyboard.press("F1");
      await picker.locator("input[type=text]").fill(query, ONE_TRY);
      await choice.waitFor({ timeout });
      await choice.click(ONE_TRY);
    });
  }

  private async serve(home: string, variables: NodeJS.ProcessEnv): Promise<string> {
    const prefix = required("CODE_SERVER");
    const node = path.join(prefix, "bin/node");
    const common = [
      path.join(prefix, "share/code-server/out/node/entry.js"),
      `--config=${home}/config.yaml`,
      `--user-data-dir=${home}`,
      `--extensions-dir=${home}/extensions`,
    ];
    const env = { ...variables, EXTENSIONS_GALLERY: "{}" };
    fs.mkdirSync(`${home}/User`, { recursive: true });
    fs.writeFileSync(`${home}/User/settings.json`, JSON.stringify(SETTINGS));
    fs.cpSync(`${PACKAGE}/test/python-extension`, `${home}/extensions/python`, { recursive: true });
    await promisify(execFile)(node, [...common, `--install-extension=${PACKAGE}/fxhost.vsix`], {
      env,
    });

    const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    const server = spawn(node, [...common, ...quiet, "--bind-addr=127.0.0.1:0"], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.server = server;
    for await (const line of createInterface(server.stdout)) {
      const url = /listening on (http:\S+)/.exec(line)?.[1];
      if (url) {
        server.stdout.resume();
        return url;
      }
    }
    throw new Error("code-server ended before it listened.");
  }
}
