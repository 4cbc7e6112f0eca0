"""A server for GDB's remote serial protocol.

A packet is `$`, its text, `#` and a checksum. The text's first letter is the command. The appendix
"GDB Remote Serial Protocol" of GDB's manual describes each.
"""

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
    f"PacketSize={PACKET_BYTES:x};QStartNoAckMode+;swbreak+;hwbreak+;ReverseStep+;ReverseContinue+;"
    "qXfer:features:read+;qXfer:exec-file:read+;qXfer:libraries-svr4:read+"
)
# Error replies. GDB does not look at the number, which by custom is an errno.
FAILED, BAD_ADDRESS, INVALID_ARGUMENT = "E01", "E14", "E22"
#: GDB has signal numbers of its own; these are the ones that differ from Linux's.
_RENUMBERED = {"BUS": 10, "SYS": 12, "URG": 16, "STOP": 17, "TSTP": 18, "CONT": 19, "CHLD": 20}
_RENUMBERED |= {"IO": 23, "USR1": 30, "USR2": 31, "PWR": 32}
_TO_GDB = {number: _RENUMBERED.get(name, number) for number, name in SIGNAL_NAMES.items()}
_FROM_GDB = {_TO_GDB[number]: number for number in _TO_GDB if number != SIGNALS["STKFLT"]}
#: By their number in a Z packet. Each still needs its range, and its name is for the stop reply.
WATCHES = {
    "2": Watchpoint(0, 0, reads=False, writes=True, name="watch"),
    "3": Watchpoint(0, 0, reads=True, writes=False, name="rwatch"),
    "4": Watchpoint(0, 0, reads=True, writes=True, name="awatch"),
}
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
# Acknowledgements (+ and -) and Ctrl-C may come between packets.
_PACKET = re.compile(rb"[+\-\x03]*\$([^#]*)#..", re.DOTALL)
_NEEDS_ESCAPE = re.compile(rb"[#$}*]")
_START_OF_PACKET = re.compile(rb"[+\-\x03]*(\$|$)")


class Server:
    """Serves one connection. `executable` is the file that GDB is to read symbols from."""

    def __init__(self, execution: Execution, connection: socket.socket, executable: Path) -> None:
        self._execution, self._connection, self._executable = execution, connection, executable
        self._breakpoints: set[int] = set()
        self._watchpoints: set[Watchpoint] = set()
        self._received = b""
        self._acknowledging = True
        self._is_open = True
        self._last_stop_reply = "T05thread:1;"  # stopped by SIGTRAP
        self._detached = False
        execution.interrupted = self._interrupted

    def serve(self) -> None:
        """Answer packets until GDB leaves. If it has detached, run the program to its end."""
        while self._is_open and (packet := self._receive()) is not None:
            try:
                reply = self._answer(packet)
            except (ValueError, IndexError, UsageError):
                reply = FAILED
            if reply is not None:
                self._send(reply)
        if self._detached:
            self._execution.interrupted = never
            stop = self._execution.forwards(Triggers(), signal=self._crash_signal)
            while stop.reason in (Reason.SIGNAL, Reason.FINDING):
                stop = self._execution.forwards(Triggers())

    @property
    def _crash_signal(self) -> int | None:
        """After a detach, a fault still becomes its signal. Any other stop's signal is dropped."""
        return None if self._execution.at_fault else 0

    def _read_socket(self) -> None:
        try:
            data = self._connection.recv(PACKET_BYTES)
        except ConnectionError:
            data = b""
        self._received += data
        # Whatever is not GDB, such as a browser, is dropped at its first byte.
        speaks_gdb = (
            _START_OF_PACKET.match(self._received) and len(self._received) < 8 * PACKET_BYTES
        )
        self._is_open = bool(data and speaks_gdb)

    def _receive(self) -> str | None:
        """The text of the next packet, or None if the connection has closed."""
        while self._is_open and not (found := _PACKET.match(self._received)):
            self._read_socket()
        if not self._is_open or not found:
            return None
        self._received = self._received[found.end() :]
        return found[1].decode("latin-1")

    def _send(self, reply: str) -> None:
        data = reply.encode("latin-1")
        try:
            self._connection.sendall(b"$%s#%02x" % (data, sum(data) % 256))
        except ConnectionError:
            self._is_open = False

    def _interrupted(self) -> bool:
        if select.select([self._connection], [], [], 0)[0]:
            self._read_socket()
        pressed = CTRL_C in self._received
        self._received = self._received.replace(CTRL_C, b"")
        return pressed or not self._is_open

    def _answer(self, packet: str) -> str | None:
        """The reply to a packet. An empty one means "not supported", and None sends nothing."""
        if self._acknowledging:
            self._connection.sendall(b"+")
        execution, command, rest = self._execution, packet[:1], packet[1:]
        match command:
            case "?":  # why has it stopped?
                return self._last_stop_reply
            case "g":  # read all registers
                numbers = range(len(registers.REGISTERS))
                return "".join(registers.read(execution, number).hex() for number in numbers)
            case "p":  # read one register
                return registers.read(execution, int(rest, 16)).hex()
            case "P":  # write one register
                number, data = rest.split("=")
                registers.write(execution, int(number, 16), bytes.fromhex(data))
                return "OK"
            case "m":  # read memory
                address, size = _hex_numbers(rest)
                return execution.memory.peek(address, min(size, PACKET_BYTES)).hex() or BAD_ADDRESS
            case "M":  # write memory
                place, data = rest.split(":")
                address, _ = _hex_numbers(place)
                execution.store(address, bytes.fromhex(data))
                return "OK"
            case "c" | "s" | "C" | "S":  # continue or step; a capital also gives a signal
                signal = _FROM_GDB.get(int(rest[:2], 16), 0) if command.isupper() else 0
                steps = 1 if command.lower() == "s" else None
                return self._stop_reply(execution.forwards(self._triggers, steps, signal))
            case "b" if rest == "c":  # continue backwards
                return self._stop_reply(execution.backwards(self._triggers))
            case "b" if rest == "s":  # step backwards
                return self._stop_reply(execution.step_back(self._triggers))
            case "Z" | "z":  # insert or remove a breakpoint or a watchpoint
                kind, place = rest.partition(";")[0].split(",", 1)
                address, size = _hex_numbers(place)
                return self._set_trigger(kind, address, size, insert=command == "Z")
            case "H" | "T":  # choose a thread, or ask whether one is alive
                return "OK"
            case "k":  # kill
                self._is_open = False
                return None
            case "D":  # detach
                self._is_open, self._detached = False, True
                return "OK"
        return self._query(packet)

    def _query(self, packet: str) -> str:
        """The reply to a packet whose command is a word."""
        name, *others = re.split("[:,]", packet, maxsplit=1)
        rest = "".join(others)
        if name == "QStartNoAckMode":
            self._acknowledging = False
            return "OK"
        if name == "qOffsets":
            base = self._execution.image.base
            return f"Text={base:x};Data={base:x};Bss={base:x}"
        if name == "qXfer" and (text := self._document(rest.partition(":")[0])):
            offset, size = _hex_numbers(rest.rpartition(":")[2])
            data = os.fsencode(text)[offset:]
            more_or_last = "m" if len(data) > size else "l"
            return more_or_last + _NEEDS_ESCAPE.sub(_escaped, data[:size]).decode("latin-1")
        if name == "qRcmd":  # the user's `monitor` command
            self._print(self._monitor(bytes.fromhex(rest).decode()))
            return "OK"
        return FIXED_REPLIES.get(name, "")

    def _document(self, name: str) -> str | None:
        """The text that GDB reads with qXfer."""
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

    @property
    def _triggers(self) -> Triggers:
        return Triggers(dict.fromkeys(self._breakpoints, always), list(self._watchpoints))

    def _set_trigger(self, kind: str, address: int, size: int, insert: bool) -> str:
        if kind not in WATCHES:  # a software or a hardware breakpoint
            if insert:
                self._breakpoints.add(address)
            else:
                self._breakpoints.discard(address)
            return "OK"
        watchpoint = WATCHES[kind]._replace(start=address, size=size)
        if not insert:
            self._watchpoints.discard(watchpoint)
        elif 0 < size <= self._execution.memory.limit:
            self._watchpoints.add(watchpoint)
        else:
            return INVALID_ARGUMENT
        return "OK"

    def _stop_reply(self, stop: Stop) -> str:
        """X means killed by a signal, W exited, and T stopped."""
        number = SIGNALS["INT"] if stop.reason is Reason.PAUSED else stop.signal
        signal = _TO_GDB.get(number, number)
        if stop.reason is Reason.EXITED:
            self._is_open = False
            return f"X{signal:02x}" if signal else f"W{self._execution.status:02x}"
        if stop.is_failure and (explained := self._execution.explain(stop)).is_failure:
            self._print(explained.text)
        detail = STOP_DETAILS.get(stop.reason, "")
        if stop.watchpoint:
            detail = f"{stop.watchpoint.name}:{stop.watchpoint.start:x};"
        self._last_stop_reply = f"T{signal or SIGNALS['TRAP']:02x}{detail}thread:1;"
        return self._last_stop_reply


def _hex_numbers(text: str) -> list[int]:
    return [int(field, 16) for field in text.split(",")]


def _escaped(match: re.Match[bytes]) -> bytes:
    (byte,) = match[0]
    return b"}" + bytes([byte ^ 0x20])


def _library_entry(library: Image) -> str:
    """A shared library, for GDB's list. `lm` identifies it, and only has to be unique."""
    dynamic = next((each.address for each in library.sections if each.name == ".dynamic"), 0)
    name, base = quoteattr(library.path.resolve().as_posix()), hex(library.base)
    return f'<library name={name} lm="{base}" l_addr="{base}" l_ld="{dynamic:#x}" lmid="0x0"/>'
