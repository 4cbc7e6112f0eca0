// Drives `harness dap` with VS Code's own test client: node dap_client.js PYTHON ROOT
const assert = require("assert");
const path = require("path");
const { spawn } = require("child_process");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const [python, root] = process.argv.slice(2);
const average = path.join(root, "examples/average.asm");
const greet = path.join(__dirname, "programs/greet.asm");
const thread = { threadId: 1 };

async function session(launch, breakpoints, body) {
  const adapter = spawn(python, ["-m", "harness", "dap"], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = new Promise((resolve) => adapter.on("exit", resolve));
  const client = new DebugClient("", "", "harness");
  client.defaultTimeout = 100000;
  client.connect(adapter.stdout, adapter.stdin);
  client.printed = "";
  client.on("output", (event) => (client.printed += event.body.output));
  client.ask = async (command, args) => (await client.send(command, args)).body;
  client.value = async (expression) => (await client.ask("evaluate", { expression })).result;
  client.until = async (name, command, args = thread) =>
    (await Promise.all([client.waitForEvent(name), client.send(command, args)]))[0].body;
  client.move = async (command, args) => {
    const { reason } = await client.until("stopped", command, args);
    return [reason, (await client.ask("stackTrace", thread)).stackFrames[0].line];
  };
  try {
    assert((await client.initializeRequest()).body.supportsStepBack);
    await assert.rejects(client.launchRequest({ program: "missing.asm" }), /missing.asm/);
    await client.until("initialized", "launch", launch);
    const set = await client.ask("setBreakpoints", { source: { path: launch.program }, breakpoints });
    await body(client, set.breakpoints);
    await client.disconnectRequest();
    assert.equal(await exited, 0);
  } finally {
    adapter.kill();
  }
}

async function findsTheBug(client, set) {
  assert.deepEqual(set.map((each) => [each.verified, each.line]), [[true, 23], [false, undefined]]);
  assert.deepEqual(await client.move("configurationDone"), ["breakpoint", 23]);
  assert.equal(await client.value("scores"), "[70, 90, 60, 80]");
  assert.equal(await client.value("rdi"), "curved+8");
  const frames = (await client.ask("stackTrace", thread)).stackFrames;
  assert.deepEqual(frames.map((each) => [each.name, each.line]), [["clear", 23], ["_start", 12]]);
  assert.deepEqual(await client.move("next"), ["step", 24]);
  assert.deepEqual(await client.move("stepBack"), ["step", 23]);
  assert.deepEqual(await client.move("stepOut"), ["step", 13]);
  assert.deepEqual(await client.move("stepIn"), ["step", 30]);
  assert.deepEqual(await client.move("continue"), ["exception", 48]);
  assert.match((await client.ask("exceptionInfo", thread)).description, /division by zero/);
  assert.deepEqual(await client.move("origin", { name: "edx" }), ["step", 47]);

  const scope = async (name) => {
    const { scopes } = await client.ask("scopes", { frameId: 1 });
    return { variablesReference: scopes.find((each) => each.name == name).variablesReference };
  };
  const { dataId } = await client.ask("dataBreakpointInfo", { ...(await scope("Variables")), name: "count" });
  await client.ask("setDataBreakpoints", { breakpoints: [{ dataId }] });
  assert.deepEqual(await client.move("reverseContinue"), ["data breakpoint", 23]);

  const [scores] = (await client.ask("variables", await scope("Variables"))).variables;
  const { variablesReference, memoryReference } = scores;
  await client.ask("setVariable", { variablesReference, name: "[0]", value: "50" });
  await client.ask("writeMemory", { memoryReference, offset: 4, data: "Cg==" });
  const part = await client.ask("variables", { variablesReference, filter: "indexed", start: 1, count: 2 });
  assert.deepEqual(part.variables.map((each) => each.name), ["[1]", "[2]"]);
  assert.equal((await client.ask("readMemory", { memoryReference, count: 5 })).data, "MgAAAAo=");
  assert.equal((await client.ask("readMemory", { memoryReference: "0", count: 5 })).unreadableBytes, 5);
  const around = { memoryReference: frames[0].instructionPointerReference, instructionOffset: -20 };
  const { instructions } = await client.ask("disassemble", { ...around, instructionCount: 40 });
  assert.equal(instructions.length, 40);
  assert.deepEqual([instructions[18].instruction, instructions[20].line], ["mov ecx, dword [count]", 23]);

  await client.ask("setVariable", { ...(await scope("Registers")), name: "rdi", value: "&curved" });
  assert.equal((await client.until("exited", "continue")).exitCode, (55 + 15 + 65 + 85) / 4);
}

async function talksToAProgram(client) {
  assert.deepEqual(await client.move("configurationDone"), ["entry", 18]);
  await client.until("output", "continue");
  assert.equal(client.printed, "How many? ");
  await assert.rejects(client.value("rax"), /is running/);
  assert.equal((await client.until("stopped", "pause")).reason, "pause");
  await client.send("continue", thread);
  await client.ask("setFunctionBreakpoints", { breakpoints: [{ name: "compare" }] });
  assert.deepEqual(await client.move("evaluate", { expression: "12", context: "repl" }), ["breakpoint", 43]);
  assert.equal(await client.value("count"), "12");
  assert.deepEqual(await client.move("restart"), ["entry", 18]);
  assert.equal(await client.value("count"), "0");
  await assert.rejects(client.ask("variables", {}), /malformed variables request/);
}

(async () => {
  await session({ program: average }, [{ line: 22, condition: "ecx == 2" }, { line: 99 }], findsTheBug);
  await session({ program: greet, stopOnEntry: true, env: { A: "b" }, memory: 64 }, [], talksToAProgram);
  console.log("passed");
})().catch((error) => {
  console.error(error);
  process.exit(1);
});
