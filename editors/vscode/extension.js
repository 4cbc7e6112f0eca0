// The VS Code extension. It only starts `harness dap`, which does all the debugging.
const path = require("path");
const { execFile } = require("child_process");
const { promisify } = require("util");
const vscode = require("vscode");

// VS Code says nothing if an adapter fails to start, so the command is tried first.
async function createDebugAdapterDescriptor() {
  const [command, ...words] = vscode.workspace.getConfiguration("harness").get("command");
  await promisify(execFile)(command, [...words, "--version"]).catch(() => {
    throw new Error(`Cannot start ${command}. Give its path in the setting harness.command.`);
  });
  return new vscode.DebugAdapterExecutable(command, [...words, "dap"]);
}

// With no launch.json, F5 debugs the open file, in its own folder.
function resolveDebugConfiguration(folder, given) {
  const file = vscode.window.activeTextEditor?.document.fileName;
  if (given.request) return { cwd: folder?.uri.fsPath, ...given };
  if (!file) return undefined;
  const name = path.basename(file);
  return { ...given, type: "harness", request: "launch", name, program: name, cwd: path.dirname(file) };
}

// "Where Did This Value Come From?", in the context menu of a variable.
function origin({ container, variable }) {
  const { variablesReference } = container;
  return vscode.debug.activeDebugSession.customRequest("origin", { variablesReference, name: variable.name });
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("harness", { createDebugAdapterDescriptor }),
    vscode.debug.registerDebugConfigurationProvider("harness", { resolveDebugConfiguration }),
    vscode.commands.registerCommand("harness.origin", origin),
  );
};
