const vscode = require("vscode");

exports.activate = () => {
  const changed = new vscode.EventEmitter();
  let selected;
  vscode.commands.registerCommand("python.setInterpreter", () => {
    selected = vscode.Uri.file(process.env.SELECTED_INTERPRETER);
    changed.fire();
  });

  // It lets a test wait until the editor has decided which extensions to load.
  const loaded = vscode.extensions.getExtension("fxhost.fxhost");
  vscode.window.setStatusBarMessage(loaded ? "fxhost is loaded" : "fxhost is not loaded", 600_000);

  return {
    environments: {
      getActiveEnvironmentPath: () => ({ path: selected?.fsPath ?? "python" }),
      resolveEnvironment: async () => selected && { executable: { uri: selected } },
      onDidChangeActiveEnvironmentPath: changed.event,
    },
  };
};
