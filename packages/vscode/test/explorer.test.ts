/** One user's session with the packaged extension. Each step starts where the last one ended. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Scratch } from "./scratch";
import { eventually, PACKAGE, Workbench } from "./workbench";

const scratch = new Scratch();
const editor = new Workbench();
let lost = false;

function step(name: string, body: () => Promise<void>): void {
  void test(name, async (context) => {
    if (lost) return context.skip("an earlier step failed");
    try {
      await body();
    } catch (error) {
      lost = true;
      await editor.page?.screenshot({ path: `${PACKAGE}/dist/failure.png` });
      throw error;
    }
  });
}

/** Wait until the tree has these rows, one after another, at any depth. */
function shows(...rows: string[]): Promise<void> {
  return eventually(async () => {
    const tree = await editor.tree();
    assert.ok(`${tree.replace(/^ +/gm, "")}\n`.includes(`${rows.join("\n")}\n`), tree);
  });
}

function sees(selector: string, hasText: string | RegExp): Promise<void> {
  return editor.page.locator(selector, { hasText }).first().waitFor();
}

async function close(): Promise<void> {
  try {
    await editor.close();
  } finally {
    scratch.remove();
  }
}

after(close);
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => void close().finally(() => process.exit(1)));
}

step("nothing runs until the workspace is trusted", async () => {
  await editor.open(`${scratch.folder}/profile`, scratch.workspace, scratch.env);
  await sees(".statusbar", "fxhost is not loaded");
  assert.ok(!scratch.pythonHasRun);

  await editor.trust();
  await eventually(() => assert.ok(scratch.pythonHasRun));
});

step("each project has its tree, whatever its engine", async () => {
  const python = scratch.path("reports/.venv/bin/python");
  const expected = `\
billing
  tests
    test_tax.py
      TaxTest
        test_standard_rate
        test_reduced_rate
orders
  tests
    test_quote.py
      test_one_item
      test_several_items
        test_several_items[2]
        test_several_items[10]
      TestDiscounts
        test_a_dozen_costs_ten
    test_refunds.py
      ModuleNotFoundError: No module named 'payment_gateway'
    test_stock.py
      test_stocktaking
reports
  fxhost is not installed for ${python}. Select another interpreter, or install fxhost from your \
clone of it: "${python}" -m pip install "path/to/fxhost[debugpy]"
shipping
  tests
    test_rates.py
      a letter costs $(pound) 1
      a parcel has a weight
        a parcel has a weight[0]
        a parcel has a weight[1]`;
  await eventually(async () => assert.equal(await editor.tree(), expected));
  await sees(".notification-toast", "fxhost is not installed");
  await editor.command("Notifications: Clear All Notifications");
});

step("the gutter has an icon for each test", async () => {
  await editor.openFile("test_quote.py", 1);
  // Line 14 starts a class, which Python knows from 3.13 on.
  await eventually(async () =>
    assert.match(`${await editor.linesWith("testing-run-glyph")}`, /^4,8,(14,)?15$/),
  );
});

step("running a leaf runs it alone", async () => {
  await editor.press("test_several_items[2]", "Run Test");
  await shows(
    "test_one_item",
    "test_several_items (Passed)",
    "test_several_items[2] (Passed)",
    "test_several_items[10]",
  );
  await editor.finished("1/1");
});

step("running a group runs its leaves", async () => {
  await editor.press("TaxTest", "Run Test");
  await shows("TaxTest (Passed)", "test_standard_rate (Passed)", "test_reduced_rate (Skipped)");
  await editor.press("shipping", "Run Test");
  await shows("a parcel has a weight[0] (Passed)", "a parcel has a weight[1] (Passed)");
  await editor.finished("3/3");
  await sees(".xterm-rows", "shipping: 3 passed");
});

step("a hidden test is left out of its group's run", async () => {
  await editor.hide("a parcel has a weight[1]");
  await editor.press("shipping", "Run Test");
  await sees(".xterm-rows", "shipping: 2 passed");
});

step("a failure is shown at its line, with a diff and its output", async () => {
  await editor.press("test_a_dozen_costs_ten", "Run Test");
  await shows("test_a_dozen_costs_ten (Failed)");
  await sees(".xterm-rows", "asking for a dozen");
  await editor.command("Test: Peek Output");
  await sees(".statusbar", "Ln 18,");
  await sees(".test-output-peek .editor.original", /cake:\s50/);
  await sees(".test-output-peek .editor.modified", /cake:\s60/);
});

step("a stub ends as an error", async () => {
  await editor.press("test_refunds.py", "Run Test");
  await shows("test_refunds.py (Errored)");
});

step("a cancel stops the test and runs its teardown", async () => {
  await editor.press("test_stocktaking", "Run Test");
  await eventually(() => assert.ok(scratch.has("orders/warehouse-opened")));
  await editor.command("Test: Cancel Test Run");
  await shows("test_stocktaking (Skipped)");
  assert.ok(scratch.has("orders/warehouse-closed"));
});

step("a continuous run follows an edit of the app", async () => {
  await editor.press("TestDiscounts", "Turn on Continuous Run");
  await editor.page.getByLabel("Turn off Continuous Run").first().waitFor({ state: "attached" });
  scratch.replace("orders/function_app.py", '"cake": 5', '"cake": 50 / 12');
  scratch.replace("orders/function_app.py", "{total}", "{total:g}");
  await shows("test_a_dozen_costs_ten (Passed)");
  await editor.press("TestDiscounts", "Turn off Continuous Run");
});

step("saving a file refreshes the tree, and keeps the results", async () => {
  await editor.openFile("test_tax.py", 11);
  await editor.page.keyboard.insertText("    def test_zero_rate(self): pass");
  await editor.command("File: Save");
  await shows("test_standard_rate (Passed)", "test_reduced_rate (Skipped)", "test_zero_rate");
});

step("debugging stops inside a function that the test reached through host.http", async () => {
  await editor.openFile("function_app.py", 12);
  await editor.command("Debug: Toggle Breakpoint");
  await editor.press("test_one_item", "Debug Test");
  await eventually(async () =>
    assert.deepEqual(await editor.linesWith("codicon-debug-stackframe"), [12]),
  );
  assert.equal(await editor.page.locator(".tab", { hasText: "function_app.py" }).count(), 1);
  await sees(".debug-call-stack", /quote.*function_app\.py/);
  await sees(".debug-variables", /total\s*=\s*3/);
  await editor.command("Debug: Continue");
  await editor.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  await editor.showTests();
  await shows("test_one_item (Passed)");
});

step("a test that is held at a breakpoint can be cancelled", async () => {
  await editor.press("test_several_items", "Debug Test");
  await eventually(async () =>
    assert.deepEqual(await editor.linesWith("codicon-debug-stackframe"), [12]),
  );
  await editor.command("Test: Cancel Test Run");
  await editor.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  await editor.showTests();
  await shows("test_several_items[10] (Skipped)");
});

step("a broken configuration is shown, and its run is not green", async () => {
  scratch.replace("shipping/testconfig.toml", '"ward"', '"wart"');
  await sees(".test-explorer .error", "Did you mean 'ward'?");
  await editor.press("a parcel has a weight", "Run Test");
  await shows("a parcel has a weight (Errored)", "a parcel has a weight[0] (Errored)");
});

step("traits are tags", async () => {
  const filter = editor.page.locator(".testing-filter-wrapper .monaco-editor");
  await filter.click();
  await editor.page.keyboard.insertText("@fxhost:slow ");
  await eventually(async () =>
    assert.deepEqual((await editor.tree()).match(/test_\w+(?= |$)/gm), ["test_stocktaking"]),
  );
  await editor.page.keyboard.press("Control+A");
  await editor.page.keyboard.press("Delete");
});

step("a project leaves with its testconfig.toml", async () => {
  for (const project of ["billing", "orders", "shipping"]) {
    scratch.delete(`${project}/testconfig.toml`);
  }
  await eventually(async () => assert.match(await editor.tree(), /^reports\n.*not installed.*$/));
});

step("the setting beats a .venv, and the Python extension beats the setting", async () => {
  scratch.write(".vscode/settings.json", '{"fxhost.python": "./configured-python"}');
  await shows("reports", "test_python.py", "test_interpreter", "test_interpreter[setting]");
  await editor.command("Python: Select Interpreter");
  await shows("test_interpreter", "test_interpreter[extension]");
  await editor.press("reports", "Run Test");
  await shows("test_interpreter[extension] (Passed)");
});
