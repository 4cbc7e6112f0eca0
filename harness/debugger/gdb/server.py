"""GDB's remote serial protocol, over the debugger."""

from __future__ import annotations

import os
import re
import select
import socket
from pathlib import Path
from xml.sax.saxutils import quoteattr

from harness.binary.elf import Image
from harness.console.virtual import ScriptConsole
from harness.debugger.execution import Execution
from harness.debugger.gdb import registers
from harness.debugger.stops import Reason, Stop, Triggers, Watchpoint, always, never
from harness.errors import UsageError
from harness.explain.backtrace import backtrace, describe
from harness.linux.numbers import SIGNAL_NAMES, SIGNALS

PACKET_BYTES = 0x4000
CTRL_C = b"\3"
FEATURES = (
    f"PacketSize={PACKET_BYTES:x};QStartNoAckMode+;qXfer:features:read+;"
    "qXfer:exec-file:read+;qXfer:libraries-svr4:read+;swbreak+;hwbreak+;ReverseStep+;ReverseContinue+"
)
#: GDB has signal numbers of its own; these are the ones that differ from Linux's.
_RENUMBERED = {"BUS": 10, "SYS": 12, "URG": 16, "STOP": 17, "TSTP": 18, "CONT": 19, "CHLD": 20}
_RENUMBERED |= {"IO": 23, "USR1": 30, "USR2": 31, "PWR": 32}
_TO_GDB = {number: _RENUMBERED.get(name, number) for number, name in SIGNAL_NAMES.items()}
_FROM_GDB = {_TO_GDB[number]: number for number in _TO_GDB if number != SIGNALS["STKFLT"]}
WATCHES = {"2": ("watch", False, True), "3": ("rwatch", True, False), "4": ("awatch", True, True)}
STOP_DETAILS = {
    Reason.BREAKPOINT: "swbreak:;",
    Reason.START: "replaylog:begin;",
    Reason.END: "replaylog:end;",
}
FIXED_REPLIES = {
    "qAttached": "0",
    "qC": "QC1",
    "qfThreadInfo": "m1",
    "qsThreadInfo": "l",
    "qSymbol": "OK",
    "qSupported": FEATURES,
}
MONITOR_HELP = """monitor bt      a backtrace that needs no frame pointer
monitor screen  the screen of a headless run
monitor when    the instruction count and the frame"""
_PACKET = re.compile(rb"[+\-\x03]*\$([^#]*)#..", re.DOTALL)
_SPECIAL = re.compile(rb"[#$}*]")
_BEGINNING = re.compile(rb"[+\-\x03]*(\$|$)")


class Server:
    """Serves one connection. `executable` is the file that GDB is to read symbols from."""

    def __init__(self, execution: Execution, connection: socket.socket, executable: Path) -> None:
        self._execution, self._connection, self._executable = execution, connection, executable
        self._breakpoints: set[int] = set()
        self._watchpoints: set[Watchpoint] = set()
        self._received = b""
        self._acknowledging = True
        self._open = True
        self._last = "T05thread:1;"
        self._detached = False
        execution.interrupted = self._interrupted

    def serve(self) -> None:
        while self._open and (packet := self._receive()) is not None:
            try:
                reply = self._answer(packet)
            except (ValueError, IndexError, UsageError):
                reply = "E01"
            if reply is not None:
                self._send(reply)
        if self._detached:
            self._execution.interrupted = never
            stop = self._execution.forwards(Triggers(), signal=self._crash_signal)
            while stop.reason in (Reason.SIGNAL, Reason.FINDING):
                stop = self._execution.forwards(Triggers())

    @property
    def _crash_signal(self) -> int | None:
        """A program that is let go still gets the signal for its fault, but not that of a stop."""
        return None if self._execution.at_fault else 0

    def _read(self) -> None:
        try:
            data = self._connection.recv(PACKET_BYTES)
        except ConnectionError:
            data = b""
        self._received += data
        # Whatever is not GDB, such as a browser, is dropped at its first byte.
        speaks_gdb = _BEGINNING.match(self._received) and len(self._received) < 8 * PACKET_BYTES
        self._open = bool(data and speaks_gdb)

    def _receive(self) -> str | None:
        while self._open and not (found := _PACKET.match(self._received)):
            self._read()
        if not self._open or not found:
            return None
        self._received = self._received[found.end() :]
        return found[1].decode("latin-1")

    def _send(self, reply: str) -> None:
        data = reply.encode("latin-1")
        try:
            self._connection.sendall(b"$%s#%02x" % (data, sum(data) & 255))
        except ConnectionError:
            self._open = False

    def _interrupted(self) -> bool:
        if select.select([self._connection], [], [], 0)[0]:
            self._read()
        pressed, self._received = CTRL_C in self._received, self._received.replace(CTRL_C, b"")
        return pressed or not self._open

    def _answer(self, packet: str) -> str | None:
        if self._acknowledging:
            self._connection.sendall(b"+")
        execution, rest = self._execution, packet[1:]
        match packet[:1]:
            case "?":
                return self._last
            case "g":
                numbers = range(len(registers.REGISTERS))
                return "".join(registers.read(execution, n).hex() for n in numbers)
            case "p":
                return registers.read(execution, int(rest, 16)).hex()
            case "m":
                address, size = (int(field, 16) for field in rest.split(","))
                return execution.memory.peek(address, min(size, PACKET_BYTES)).hex() or "E14"
            case "P" | "M":
                return self._edit(packet[0], *re.split("[=:]", rest))
            case "c" | "s" | "C" | "S":
                signal = _FROM_GDB.get(int(rest[:2], 16), 0) if packet[0].isupper() else 0
                steps = 1 if packet[0] in "sS" else None
                return self._stopped(execution.forwards(self._triggers, steps, signal))
            case "b" if rest in ("c", "s"):
                go_back = execution.step_back if rest == "s" else execution.backwards
                return self._stopped(go_back(self._triggers))
            case "Z" | "z":
                return self._point(packet[0] == "Z", *rest.partition(";")[0].split(",")[:3])
            case "H" | "T":
                return "OK"
            case "k" | "D":
                self._open, self._detached = False, packet[0] == "D"
                return "OK" if self._detached else None
        return self._query(packet)

    def _query(self, packet: str) -> str:
        name, _, rest = packet.replace(",", ":", 1).partition(":")
        if name == "QStartNoAckMode":
            self._acknowledging = False
            return "OK"
        if name == "qOffsets":
            base = self._execution.image.base
            return f"Text={base:x};Data={base:x};Bss={base:x}"
        if name == "qXfer" and (text := self._document(rest.partition(":")[0])):
            offset, size = (int(field, 16) for field in rest.split(":")[-2:])
            data = os.fsencode(text)[offset:]
            part = _SPECIAL.sub(lambda byte: bytes((ord("}"), byte[0][0] ^ 32)), data[:size])
            return ("m" if len(data) > size else "l") + part.decode("latin-1")
        if name == "qRcmd":
            self._print(self._monitor(bytes.fromhex(rest).decode()))
            return "OK"
        return FIXED_REPLIES.get(name, "")

    def _document(self, name: str) -> str | None:
        if name == "features":
            return registers.description()
        if name == "libraries-svr4":
            libraries = "".join(map(_library_entry, self._execution.image.libraries))
            return f'<library-list-svr4 version="1.0">{libraries}</library-list-svr4>'
        return self._executable.resolve().as_posix() if name == "exec-file" else None

    def _print(self, text: str) -> None:
        """Show text on GDB's console."""
        for line in text.split("\n"):
            self._send("O" + f"{line}\n".encode().hex())

    def _monitor(self, command: str) -> str:
        execution, process = self._execution, self._execution.process
        if command == "when":
            return f"instruction {execution.now:,}, frame {process.frame}"
        if command == "screen":
            if isinstance(process.console, ScriptConsole):
                return process.console.screen.text
            return "only a headless run has a screen in memory: give --keys, --size or --frames"
        if command in ("bt", "backtrace"):
            calls = backtrace(process.image, execution.memory, execution.rip, execution.rsp)
            return "\n".join(describe(process.image, execution.memory, execution.rip, calls))
        return MONITOR_HELP

    def _edit(self, kind: str, where: str, *values: str) -> str:
        (data,) = map(bytes.fromhex, values)
        target = int(where.partition(",")[0], 16)
        if kind == "P":
            registers.write(self._execution, target, data)
        else:
            self._execution.store(target, data)
        return "OK"

    @property
    def _triggers(self) -> Triggers:
        return Triggers(dict.fromkeys(self._breakpoints, always), list(self._watchpoints))

    def _point(self, insert: bool, kind: str, *where: str) -> str:
        address, size = (int(field, 16) for field in where)
        if kind not in WATCHES:
            (self._breakpoints.add if insert else self._breakpoints.discard)(address)
        elif insert and not 0 < size <= self._execution.memory.limit:
            return "E22"
        else:
            name, reads, writes = WATCHES[kind]
            watchpoint = Watchpoint(address, size, reads, writes, name)
            (self._watchpoints.add if insert else self._watchpoints.discard)(watchpoint)
        return "OK"

    def _stopped(self, stop: Stop) -> str:
        number = SIGNALS["INT"] if stop.reason is Reason.PAUSED else stop.signal
        signal = _TO_GDB.get(number, number)
        if stop.reason is Reason.EXITED:
            self._open = False
            return f"X{signal:02x}" if signal else f"W{self._execution.status:02x}"
        if stop.is_failure and (explained := self._execution.explain(stop)).is_failure:
            self._print(explained.text)
        detail = STOP_DETAILS.get(stop.reason, "")
        if stop.watchpoint:
            detail = f"{stop.watchpoint.name}:{stop.watchpoint.start:x};"
        self._last = f"T{signal or SIGNALS['TRAP']:02x}{detail}thread:1;"
        return self._last


def _library_entry(library: Image) -> str:
    """`lm` only has to differ from one library to the next."""
    dynamic = next((each.address for each in library.sections if each.name == ".dynamic"), 0)
    name, base = quoteattr(library.path.resolve().as_posix()), hex(library.base)
    return f'<library name={name} lm="{base}" l_addr="{base}" l_ld="{dynamic:#x}" lmid="0x0"/>'
