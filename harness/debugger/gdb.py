"""GDB's remote serial protocol, over the debugger."""

from __future__ import annotations

import os
import re
import select
import socket

from harness.console.virtual import ScriptConsole
from harness.debugger import gdb_registers
from harness.debugger.core import Debugger, Stop, Watchpoint
from harness.explain.backtrace import backtrace, describe
from harness.linux.numbers import SIGNAL_NAMES, SIGNALS
from harness.machine.registers import RIP, RSP

PACKET_BYTES = 0x4000
CTRL_C = b"\3"
FEATURES = (
    f"PacketSize={PACKET_BYTES:x};QStartNoAckMode+;qXfer:features:read+;"
    "qXfer:exec-file:read+;swbreak+;hwbreak+;ReverseStep+;ReverseContinue+"
)
#: GDB has signal numbers of its own; these are the ones that differ from Linux's.
_RENUMBERED = {"BUS": 10, "SYS": 12, "URG": 16, "STOP": 17, "TSTP": 18, "CONT": 19, "CHLD": 20}
_RENUMBERED |= {"IO": 23, "USR1": 30, "USR2": 31, "PWR": 32}
_TO_GDB = {number: _RENUMBERED.get(name, number) for number, name in SIGNAL_NAMES.items()}
_FROM_GDB = {_TO_GDB[number]: number for number in _TO_GDB if number != SIGNALS["STKFLT"]}
WATCHES = {"2": ("watch", False, True), "3": ("rwatch", True, False), "4": ("awatch", True, True)}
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
    """Serves one connection. Afterwards `detached` says whether the program should run on."""

    def __init__(self, debugger: Debugger, connection: socket.socket) -> None:
        self._debugger, self._connection = debugger, connection
        self._machine = debugger.machine
        self._received = b""
        self._acknowledging = True
        self._open = True
        self._last = "T05thread:1;"
        self.detached = False

    def serve(self) -> None:
        while self._open and (packet := self._receive()) is not None:
            try:
                reply = self._answer(packet)
            except (ValueError, IndexError):
                reply = "E01"
            if reply is not None:
                self._send(reply)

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
        debugger, memory, rest = self._debugger, self._machine.memory, packet[1:]
        match packet[:1]:
            case "?":
                return self._last
            case "g":
                numbers = range(len(gdb_registers.REGISTERS))
                return "".join(gdb_registers.read(self._machine, n).hex() for n in numbers)
            case "p":
                return gdb_registers.read(self._machine, int(rest, 16)).hex()
            case "m":
                address, size = (int(field, 16) for field in rest.split(","))
                return memory.peek(address, min(size, PACKET_BYTES)).hex() or "E14"
            case "P" | "M":
                return self._edit(packet[0], *re.split("[=:]", rest))
            case "c" | "s" | "C" | "S":
                signal = _FROM_GDB.get(int(rest[:2], 16), 0) if packet[0].isupper() else 0
                stop = debugger.forwards(packet[0] in "sS", signal, self._interrupted)
                return self._stopped(stop)
            case "b" if rest in ("c", "s"):
                return self._stopped(debugger.backwards(rest == "s", self._interrupted))
            case "Z" | "z":
                return self._point(packet[0] == "Z", *rest.partition(";")[0].split(",")[:3])
            case "H" | "T":
                return "OK"
            case "k" | "D":
                self._open, self.detached = False, packet[0] == "D"
                return "OK" if self.detached else None
        return self._query(packet)

    def _query(self, packet: str) -> str:
        name, _, rest = packet.replace(",", ":", 1).partition(":")
        if name == "QStartNoAckMode":
            self._acknowledging = False
            return "OK"
        if name == "qOffsets":
            base = self._debugger.process.image.base
            return f"Text={base:x};Data={base:x};Bss={base:x}"
        if name == "qXfer" and rest.startswith(("features:read:target.xml:", "exec-file:read:")):
            offset, size = (int(field, 16) for field in rest.split(":")[-2:])
            path = self._debugger.process.image.path.resolve().as_posix()
            text = gdb_registers.description() if rest.startswith("features") else path
            data = os.fsencode(text)[offset:]
            part = _SPECIAL.sub(lambda byte: bytes((ord("}"), byte[0][0] ^ 32)), data[:size])
            return ("m" if len(data) > size else "l") + part.decode("latin-1")
        if name == "qRcmd":
            self._send("O" + f"{self._monitor(bytes.fromhex(rest).decode())}\n".encode().hex())
            return "OK"
        return FIXED_REPLIES.get(name, "")

    def _monitor(self, command: str) -> str:
        process = self._debugger.process
        if command == "when":
            return f"instruction {self._machine.count:,}, frame {process.frame}"
        if command == "screen":
            if isinstance(process.console, ScriptConsole):
                return process.console.screen.text
            return "only a headless run has a screen in memory: give --keys, --size or --frames"
        if command in ("bt", "backtrace"):
            rip, rsp = self._machine.registers[RIP], self._machine.registers[RSP]
            calls = backtrace(process.image, self._machine.memory, rip, rsp)
            return "\n".join(describe(process.image, self._machine.memory, rip, calls))
        return MONITOR_HELP

    def _edit(self, kind: str, where: str, *values: str) -> str:
        (data,) = map(bytes.fromhex, values)
        target = int(where.partition(",")[0], 16)
        if kind == "P" and gdb_registers.REGISTERS[target][0] == "orig_rax":
            return "OK"
        if not self._debugger.can_edit:
            return "E01"
        if kind == "P":
            gdb_registers.write(self._machine, target, data)
        elif self._machine.memory.reach(target, len(data)) < len(data):
            return "E14"
        else:
            self._machine.memory.store(target, data)
        self._debugger.timeline.edited()
        return "OK"

    def _point(self, insert: bool, kind: str, *where: str) -> str:
        address, size = (int(field, 16) for field in where)
        debugger = self._debugger
        if kind not in WATCHES:
            (debugger.breakpoints.add if insert else debugger.breakpoints.discard)(address)
        elif insert and not 0 < size <= self._machine.memory.limit:
            return "E22"
        else:
            watchpoint = Watchpoint(address, size, *WATCHES[kind][1:])
            (debugger.watchpoints.add if insert else debugger.watchpoints.discard)(watchpoint)
        return "OK"

    def _stopped(self, stop: Stop) -> str:
        signal = _TO_GDB.get(stop.signal, stop.signal)
        if stop.kind == "exited":
            self._open = False
            return f"X{signal:02x}" if signal else f"W{self._debugger.process.system.status:02x}"
        reason = {"breakpoint": "swbreak:;", "begin": "replaylog:begin;", "end": "replaylog:end;"}
        detail = reason.get(stop.kind, "")
        if stop.watchpoint:
            (name,) = (
                name for name, *access in WATCHES.values() if access == [*stop.watchpoint[2:]]
            )
            detail = f"{name}:{stop.watchpoint.start:x};"
        self._last = f"T{signal:02x}{detail}thread:1;"
        return self._last
