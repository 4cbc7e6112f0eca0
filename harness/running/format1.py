"""The migration of recordings in format 1.

Format 1 holds only a hash of its program, and numbers a register as Unicorn does. The CPU that
made it answered CPUID differently, trapped on `pdep`, `bzhi` and `blsi`, and got a few
instructions wrong. The machine's mode "released" brings back all of that but the wrong results.

`released_games.zip` holds each game as it was then, linked by GNU ld and by LLD, without its source
lines. Each is in a folder that is named after its hash.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.binary.elf import Image
from harness.errors import BuildError, RecordingError
from harness.linux.events import START, WAIT, Event, Replay, fingerprint
from harness.machine.faults import LEGACY_SYSCALL
from harness.machine.memory import Memory
from harness.machine.registers import RAX, RCX, RDX, RIP, RSI, signed
from harness.running.observer import Observer, Stop
from harness.running.run import Run

#: Opens or builds a program, given its names and, optionally, a linker.
Opener = Callable[..., Image]

#: What a header of format 2 says, and one of format 1 leaves out.
HEADER = {
    "stops": {"syscall": 256, "fault": 257, "pause": 258, "start": 300, "wait": 301},
    "registers": [
        *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
        *("r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rflags", "rip"),
    ],
}
_REGISTERS = {250: "fs_base", 251: "gs_base"}
_IOVEC, _MOST_IOVECS = struct.Struct("<QQ"), 1024
_GAMES = Path(__file__).with_name("released_games.zip")


def migrated(effect: list[Any]) -> list[Any]:
    """An effect as format 2 has it: a register has its name in place of Unicorn's number."""
    match effect:
        case ["register", number, *rest]:
            return ["register", _REGISTERS[number], *rest]
    return effect


def released_game(digest: str, name: str | None = None) -> bytes | None:
    """The executable that has this hash, and this name if one is given."""
    import zipfile

    with zipfile.ZipFile(_GAMES) as archive:
        for member in archive.namelist():
            folder, _, game = member.partition("/")
            if folder == digest and name in (None, game):
                return archive.read(member)
    return None


def as_released(names: Sequence[str], digest: str, opener: Opener) -> Image | bytes | None:
    """The named program as it was then: a released game, or sources linked by another linker."""
    if game := released_game(digest, Path(names[0]).name):
        return game
    from harness.build.tools import linkers

    for linker in linkers():
        with suppress(BuildError):  # It may be for another system.
            if (image := opener(names, linker)).digest == digest:
                return image
    return None


class WrongResults(Observer):
    """Stops a replay before it would bring back a result that was computed wrongly.

    An event can hold such a result in three places: the registers, the program's output, and the
    vector registers in a signal's frame.
    """

    _WRITE, _WRITEV = 1, 20
    _LEGACY_WRITE = 4
    _LONGEST_ECHO = 4096
    _XMM = slice(160, 416)  # in an FXSAVE image

    def __init__(self, run: Run, name: str) -> None:
        self._run, self._name = run, name
        self._output = b""  # what the current system call was asked to write
        self._written = 0  # bytes of that which the events have shown so far

    def on_stop(self, stop: Stop) -> None:
        replay, machine = self._run.process.system, self._run.machine
        if not isinstance(replay, Replay) or replay.next is None:
            return
        is_before_event = stop is Stop.PAUSE and replay.limit(1) > 0
        if is_before_event or stop in (Stop.HALT, Stop.FINDING):
            return
        event = replay.next
        if stop is not Stop.WAIT:
            self._output, self._written = self._asked_to_write(stop), 0
        has_no_check = event.stop in (START, WAIT)
        same_registers = has_no_check or event.check == fingerprint(machine)
        if not (same_registers and self._same_output(event) and self._same_vectors(event)):
            raise RecordingError(
                f"{self._name} cannot be replayed past event {replay.applied}, at "
                f"{self._run.image.place(machine.registers[RIP])}. The harness that "
                "made it (format 1) got a few instructions wrong or refused them, among them "
                "phaddd, pcmpistri, bextr, fprem and AVX, and this run depended on one. "
                "Record it again."
            )

    def _asked_to_write(self, stop: Stop) -> bytes:
        machine = self._run.machine
        registers, memory = machine.registers, machine.memory
        number = registers[RAX] & 0xFFFF_FFFF
        if stop is Stop.TRAP and machine.fault.vector == LEGACY_SYSCALL:
            address, size = registers[RCX] & 0xFFFF_FFFF, registers[RDX] & 0xFFFF_FFFF
            return _peek(memory, address, size) if number == self._LEGACY_WRITE else b""
        if stop is Stop.SYSCALL and number == self._WRITE:
            return _peek(memory, registers[RSI], registers[RDX])
        if stop is Stop.SYSCALL and number == self._WRITEV:
            table = memory.peek(registers[RSI], _IOVEC.size * min(registers[RDX], _MOST_IOVECS))
            rows = _IOVEC.iter_unpack(table[: len(table) - len(table) % _IOVEC.size])
            return b"".join(_peek(memory, *row) for row in rows)
        return b""

    def _same_output(self, event: Event) -> bool:
        """An event's output may also be the terminal's echo, which is not compared."""
        result = signed(struct.unpack_from("<Q", event.registers, 8 * RAX)[0])
        parts = [effect[2] for effect in event.effects if effect[0] == "write"]
        if not (self._output and parts):
            return True
        data = parts[-1]
        if self._output.startswith(data, self._written):
            self._written += len(data)
            return True
        if event.waiting:
            return len(data) < self._LONGEST_ECHO
        return self._written + len(data) != result

    def _same_vectors(self, event: Event) -> bool:
        """Entering a handler stores the old FXSAVE image, then the frame, and resets the FPU."""
        kinds = [effect[0] for effect in event.effects]
        at = kinds.index("fpu") if "fpu" in kinds else 0
        if kinds[max(0, at - 2) : at] != ["store", "store"]:
            return True
        _, _, image = event.effects[at - 2]
        return bytes(image)[self._XMM] == self._run.machine.floating.save()[self._XMM]


def _peek(memory: Memory, address: int, size: int) -> bytes:
    return memory.peek(address, min(size, memory.limit))
