"""One editor's session: launching, breakpoints, and the requests that move the program."""

from __future__ import annotations

import codecs
import os
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from harness.binary.lines import Line
from harness.console.base import STDERR
from harness.debugger.breakpoints import Breakpoint
from harness.debugger.core import Debugger, Launcher
from harness.debugger.dap.connection import Connection, Json
from harness.debugger.dap.data import Data, source_of
from harness.debugger.stops import Reason, Stop, Watchpoint
from harness.debugger.worker import Worker
from harness.errors import Error, UsageError
from harness.programs import DEFAULT_SIZE

THREAD = 1  # the id of the program's only thread
END_OF_INPUT = b"\x04"  # Ctrl-D
CAPABILITIES = {
    f"supports{name}": True
    for name in (
        *("ConfigurationDoneRequest", "StepBack", "SteppingGranularity", "RestartRequest"),
        *("ConditionalBreakpoints", "FunctionBreakpoints", "InstructionBreakpoints"),
        *("DataBreakpoints", "ReadMemoryRequest", "WriteMemoryRequest", "DisassembleRequest"),
        *("SetVariable", "SetExpression", "EvaluateForHovers", "ValueFormattingOptions"),
        "ExceptionInfoRequest",
    )
}
#: The options of `harness run` that a launch request may hold, under these names.
OPTIONS = (
    *("size", "keys", "frames", "read", "write", "env", "memory", "disk", "replay", "strict"),
    *("strictMemory", "include", "defines", "cflags", "sysroot"),
)
#: The command-line spelling of those that are not simply --NAME.
_SPELLINGS = {"strictMemory": "--strict-memory", "defines": "--define"}
_REASONS = {
    Reason.BREAKPOINT: "breakpoint",
    Reason.WATCHPOINT: "data breakpoint",
    Reason.PAUSED: "pause",
    Reason.SIGNAL: "exception",
    Reason.FINDING: "exception",
    Reason.START: "entry",
    Reason.END: "pause",
}
# The requests that `Data` answers.
_READING = ("stackTrace", "scopes", "variables", "evaluate", "readMemory", "disassemble")
_EDITING = ("setVariable", "setExpression", "writeMemory")
#: Escape sequences, and control characters other than tab and newline.
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\0-\x08\x0b-\x1f\x7f-\x9f]")


class Session:
    """Answers one editor's requests until it disconnects.

    `launcher` takes the words of a command line, and the program's own arguments.
    """

    def __init__(
        self, connection: Connection, launcher: Callable[[list[str], list[str]], Launcher]
    ):
        self._connection, self._launcher = connection, launcher
        self._launched: tuple[Debugger, Worker] | None = None
        self._data: Data | None = None
        self._first_line = 1  # 0 or 1, as the editor counts lines
        self._stop_on_entry = self._restarting = False
        self._groups: dict[str, list[Breakpoint]] = {}  # by file, or by kind
        self._command: Future[None] | None = None
        self._stopped = threading.Event()  # set while the program is stopped
        self._stopped.set()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._after_response: Callable[[], object] | None = None
        self._handlers: dict[str, Callable[[Json], Json | None]] = {
            "initialize": self._initialize,
            "launch": self._launch,
            "configurationDone": self._on_configuration_done,
            "restart": self._restart,
            "threads": lambda _: {"threads": [{"id": THREAD, "name": "main"}]},
            "setBreakpoints": self._set_line_breakpoints,
            "setFunctionBreakpoints": partial(self._set_named_breakpoints, "name"),
            "setInstructionBreakpoints": partial(
                self._set_named_breakpoints, "instructionReference"
            ),
            "setExceptionBreakpoints": lambda _: None,
            "dataBreakpointInfo": self._data_breakpoint_info,
            "setDataBreakpoints": self._set_data_breakpoints,
            "continue": lambda _: self._move(self._debugger.resume),
            "reverseContinue": lambda _: self._move(partial(self._debugger.resume, backwards=True)),
            "next": partial(self._step, over=True, backwards=False),
            "stepIn": partial(self._step, over=False, backwards=False),
            "stepBack": partial(self._step, over=True, backwards=True),
            "stepOut": lambda _: self._move(self._debugger.step_out),
            "origin": self._origin,
            "pause": lambda _: self._worker.pause(),
            "exceptionInfo": self._exception_info,
        }

    @property
    def _debugger(self) -> Debugger:
        if self._launched is None:
            raise UsageError("no program has been launched")
        return self._launched[0]

    @property
    def _worker(self) -> Worker:
        if self._launched is None:
            raise UsageError("no program has been launched")
        return self._launched[1]

    def serve(self) -> None:
        try:
            while (request := self._connection.receive()) is not None:
                if request.get("command") == "disconnect":
                    self._connection.respond(request)
                    break
                self._answer(request)
        finally:
            if self._launched:
                self._worker.stop()
                self._debugger.close()

    def _answer(self, request: Json) -> None:
        command, arguments = str(request.get("command")), request.get("arguments") or {}
        self._after_response = None
        try:
            self._connection.respond(request, self._handle(command, arguments))
        except (Error, OSError) as error:
            self._connection.respond(request, failure=str(error))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self._connection.respond(request, failure=f"a malformed {command} request: {error!r}")
        else:
            if self._after_response:
                self._after_response()

    def _handle(self, command: str, arguments: Json) -> Json | None:
        if command in self._handlers:
            return self._handlers[command](arguments)
        if command not in _READING + _EDITING:
            raise UsageError(f"{command} is not supported")
        if command == "evaluate" and arguments.get("context") == "repl":
            text = arguments["expression"]
            if not self._stopped.is_set():  # The line is input for the running program.
                self._debugger.terminal.type(END_OF_INPUT if text == "^D" else f"{text}\r".encode())
                return {"result": "", "variablesReference": 0}
            if text.startswith("origin "):
                self._origin({"name": text.removeprefix("origin ")})
                return {"result": "", "variablesReference": 0}
        # For example, `Data.stack_trace` answers stackTrace.
        method = re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", command)
        answer: Json = getattr(self._stopped_data(), method)(arguments)
        if command in _EDITING:
            self._after_response = partial(
                self._connection.event, "invalidated", areas=["variables"]
            )
        return answer

    def _stopped_data(self) -> Data:
        """The `Data` for the current stop. Raises an error if the program is running."""
        if not self._stopped.is_set():
            raise UsageError("the program is running: pause it first")
        self._data = self._data or Data(self._debugger, self._first_line)
        return self._data

    # Starting

    def _initialize(self, arguments: Json) -> Json:
        self._first_line = int(arguments.get("linesStartAt1", True))
        return CAPABILITIES

    def _launch(self, arguments: Json) -> None:
        if self._launched:
            raise UsageError("a program has been launched already")
        if not arguments.get("program") and not arguments.get("replay"):
            raise UsageError('the launch configuration names no "program"')
        if arguments.get("cwd"):
            os.chdir(arguments["cwd"])
        given = Path(arguments["stdin"]).read_bytes() if arguments.get("stdin") else None
        launcher = self._launcher(command_line(arguments), _listed(arguments.get("args")))
        debugger = Debugger(launcher, DEFAULT_SIZE, given)
        debugger.on_output = self._on_output
        self._launched = debugger, Worker(debugger)
        self._stop_on_entry = bool(arguments.get("stopOnEntry"))
        self._after_response = partial(self._connection.event, "initialized")

    def _on_configuration_done(self, _arguments: Json) -> Json:
        return self._move(self._from_the_start)

    def _from_the_start(self) -> Stop:
        debugger = self._debugger
        if debugger.stop.reason is not Reason.START or self._stop_on_entry:
            return debugger.stop
        return Stop(Reason.BREAKPOINT) if debugger.at_breakpoint else debugger.resume()

    def _restart(self, arguments: Json) -> Json:
        self._pause_without_telling()
        self._debugger.restart()
        return self._on_configuration_done(arguments)

    def _pause_without_telling(self) -> None:
        self._restarting = True
        self._worker.pause()
        if self._command:
            wait([self._command])
        self._restarting = self._debugger.pausing = False

    def _on_output(self, stream: int, data: bytes) -> None:
        text = _CONTROLS.sub("", self._decoder.decode(data))
        if text:
            category = "stderr" if stream == STDERR else "stdout"
            self._connection.event("output", category=category, output=text)

    # Breakpoints

    def _replace_group(self, group: str, wanted: Iterable[tuple[Line | str, Json]]) -> Json:
        """The editor always sends all the breakpoints of one file, or of one kind, together."""
        debugger, answers = self._debugger, []
        for point in self._groups.pop(group, ()):
            debugger.breakpoints.remove(point)
        for where, request in wanted:
            try:
                point = debugger.breakpoints.add(where, request.get("condition") or "")
            except Error as error:
                answers.append({"verified": False, "message": str(error)})
                continue
            self._groups.setdefault(group, []).append(point)
            line = debugger.sources.line_at(point.addresses[0])
            answer: Json = {"verified": True}
            if line:
                answer["source"] = source_of(line.path)
                answer["line"] = line.number - 1 + self._first_line
            answers.append(answer)
        debugger.triggers_changed()
        return {"breakpoints": answers}

    def _set_line_breakpoints(self, arguments: Json) -> Json:
        path = Path(arguments["source"]["path"]).resolve()
        requests = arguments.get("breakpoints") or []
        lines = (Line(path, each["line"] + 1 - self._first_line) for each in requests)
        return self._replace_group(str(path), zip(lines, requests, strict=True))

    def _set_named_breakpoints(self, key: str, arguments: Json) -> Json:
        """Set function or instruction breakpoints. `key` is the field that has each one's place."""

        def where(request: Json) -> str:
            return f"{request[key]}{request['offset']:+}" if request.get("offset") else request[key]

        return self._replace_group(key, ((where(each), each) for each in arguments["breakpoints"]))

    def _data_breakpoint_info(self, arguments: Json) -> Json:
        value = self._stopped_data().value_named(arguments)
        if value.address is None:
            return {"dataId": None, "description": f"{value.name} is not in memory"}
        return {
            "dataId": f"{value.address} {value.size} {value.name}",
            "description": value.name,
            "accessTypes": ["write", "read", "readWrite"],
        }

    def _set_data_breakpoints(self, arguments: Json) -> Json:
        watchpoints = []
        for request in arguments["breakpoints"]:
            address, size, name = request["dataId"].split(" ", 2)
            access = request.get("accessType", "write")
            reads, writes = access in ("read", "readWrite"), access in ("write", "readWrite")
            watchpoints.append(Watchpoint(int(address), int(size), reads, writes, name))
        self._debugger.watchpoints = watchpoints
        self._debugger.triggers_changed()
        return {"breakpoints": [{"verified": True}] * len(watchpoints)}

    # Moving

    def _step(self, arguments: Json, over: bool, backwards: bool) -> Json:
        by_line = arguments.get("granularity") != "instruction"
        return self._move(partial(self._debugger.step, over, backwards, by_line))

    def _origin(self, arguments: Json) -> Json:
        """Our own addition to the protocol: go back to where a value came from."""
        value = self._stopped_data().value_named(arguments)
        return self._move(partial(self._debugger.origin, value))

    def _move(self, command: Callable[[], Stop]) -> Json:
        """Have a command start once the response has been sent."""
        self._stopped_data()  # This raises an error if another command is running.

        def start() -> None:
            self._data = None
            self._stopped.clear()
            self._command = self._worker.start(partial(self._run, command))

        self._after_response = start
        return {"allThreadsContinued": True}

    def _run(self, command: Callable[[], Stop]) -> None:
        """Run a command in the worker's thread, and tell the editor how it ended."""
        try:
            stop = command()
        except Error as error:
            stop = Stop(Reason.STEP, text=str(error))
        finally:
            self._stopped.set()
        event = self._connection.event
        if self._restarting:
            return
        if stop.text and stop.reason is not Reason.PAUSED:
            event("output", category="console", output=f"{stop.text}\n")
        if stop.reason is Reason.EXITED:
            event("exited", exitCode=self._debugger.execution.status)
            event("terminated")
        else:
            text = {"text": stop.summary} if stop.text else {}
            reason = _REASONS.get(stop.reason, "step")
            event("stopped", reason=reason, threadId=THREAD, allThreadsStopped=True, **text)

    def _exception_info(self, _arguments: Json) -> Json:
        stop = self._debugger.stop
        kind = "strict mode" if stop.reason is Reason.FINDING else "crash"
        return {"exceptionId": kind, "description": stop.summary, "breakMode": "always"}


def _listed(given: Any) -> list[str]:
    """A launch option's value as a list of words. An object gives NAME=VALUE for each key."""
    if given is None:
        return []
    if isinstance(given, dict):
        return [name if value is None else f"{name}={value}" for name, value in given.items()]
    if isinstance(given, list):
        return [str(each) for each in given]
    return [str(given)]


def command_line(arguments: Json) -> list[str]:
    """The program and the options of a launch request, as words for `harness debug`."""
    words = _listed(arguments.get("program"))
    for name in OPTIONS:
        option, given = _SPELLINGS.get(name, f"--{name}"), arguments.get(name)
        if isinstance(given, bool):
            words += [option] if given else []
        else:
            words += [f"{option}={each}" for each in _listed(given)]
    return words
