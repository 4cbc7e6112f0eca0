"""The system calls of a run, written as strace writes them."""

from __future__ import annotations

import errno
import os
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.linux.events import Event
from harness.linux.numbers import ERROR_NAMES, LEGACY_SYSCALLS, SIGNAL_NAMES, SYSCALLS
from harness.machine.cpu import Machine
from harness.machine.faults import LEGACY_SYSCALL
from harness.machine.memory import BadAddress, Memory
from harness.machine.registers import RAX, RDI, RIP, RSP, signed
from harness.observe import handlers
from harness.observe.strace_tables import CHOICES, FLAG_SETS, LEGACY_ORDER, ORDER, SIGNATURES
from harness.running.observer import Observer, Stop
from harness.running.run import Run

SHOWN_BYTES, SHOWN_ITEMS = 32, 8
CALL_BYTES = 2  # of `syscall`, and of `int 0x80`
_MOST_SIGNALS = 42  # two thirds of them, as in strace
AT_FDCWD, O_CREAT = -100, 0o100
_STRUCTS = ("timespec", "iovec", "action")
_LEGACY_KINDS = dict.fromkeys(_STRUCTS, "pointer") | {"long": "int"}
_ESCAPES = {9: r"\t", 10: r"\n", 11: r"\v", 12: r"\f", 13: r"\r", 34: r"\"", 92: r"\\"}


class Request(NamedTuple):
    """A system call, before it is carried out."""

    address: int
    number: int
    name: str
    values: list[int]
    legacy: bool  # made by `int 0x80`


def request(machine: Machine, stop: Stop) -> Request | None:
    """What the program asks for at this stop, if it is a system call."""
    legacy = stop is Stop.TRAP and machine.fault.vector == LEGACY_SYSCALL
    if stop is not Stop.SYSCALL and not legacy:
        return None
    return request_in(machine.registers, legacy)


def request_in(registers: Sequence[int], legacy: bool) -> Request:
    """The system call that these registers describe."""
    number = registers[RAX] & 0xFFFF_FFFF
    name = (LEGACY_SYSCALLS if legacy else SYSCALLS).get(number, f"syscall_{number:#x}")
    if legacy:
        values = [registers[index] & 0xFFFF_FFFF for index in LEGACY_ORDER]
    else:
        values = [registers[index] for index in ORDER]
    return Request(registers[RIP] - CALL_BYTES, number, name, values, legacy)


class Syscall(NamedTuple):
    """A system call that has been carried out. As text, it is a line of strace's."""

    address: int
    frame: int
    name: str
    arguments: list[str]
    result: int | None  # None if it never returned

    def __str__(self) -> str:
        call, result = f"{self.name}({', '.join(self.arguments)})", self.result
        if result is not None and -result in ERROR_NAMES:
            name = ERROR_NAMES[-result]
            meaning = f" ({os.strerror(getattr(errno, name))})" if hasattr(errno, name) else ""
            return f"{call} = -1 {name}{meaning}"
        if result is None:
            return f"{call} = ?"
        is_address = self.name in ("brk", "mmap", "mremap")
        return f"{call} = {hex(result) if is_address else result}"


class Delivered(NamedTuple):
    """A signal's handler was entered."""

    address: int  # of the handler
    frame: int
    signal: str

    def __str__(self) -> str:
        return f"--- {self.signal} ---"


class _Deliveries(Observer):
    """Collects the signals whose handlers the kernel enters."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.found: list[Delivered] = []

    def on_event(self, event: Event | None) -> None:
        if handlers.delivers(event):
            registers = self._run.machine.registers
            name = handlers.signal_name(registers[RDI])
            self.found.append(Delivered(registers[RIP], self._run.process.frame, name))


def syscalls(run: Run) -> Iterator[Syscall | Delivered]:
    """Run the program, and yield its system calls and the signals that it catches."""
    with run.attach(_Deliveries(run)) as deliveries:
        for stop in run.stops():
            if call := request(run.machine, stop):
                yield _serve(run, call)
            else:
                run.serve()
            yield from deliveries.found
            deliveries.found.clear()


def arguments_of(memory: Memory, call: Request) -> list[str]:
    """A call's arguments as strace shows them, before the call is made."""
    return [text for text in _arguments(memory, _kinds(call), call.values, None) if text]


def _kinds(call: Request) -> list[str]:
    kinds = SIGNATURES.get(call.name, "hex " * 6).split()
    if call.legacy:  # Its structs have another layout.
        return [_LEGACY_KINDS.get(kind.removesuffix("!"), kind) for kind in kinds]
    return kinds


def _serve(run: Run, call: Request) -> Syscall:
    """Let the kernel carry a call out, however long it blocks."""
    process, system = run.process, run.process.system
    registers, memory = process.machine.registers, process.machine.memory
    address, name, values = call.address, call.name, call.values
    frame, kinds = process.frame, _kinds(call)
    before = _arguments(memory, kinds, values, None)
    run.finish(until=lambda: not system.waiting)
    returned = not (system.finished or system.waiting)
    result = _result(memory, registers, address, name) if returned else None
    after = _arguments(memory, kinds, values, result)
    shown = [
        new if kind.endswith("!") else old
        for kind, old, new in zip(kinds, before, after, strict=True)
    ]
    return Syscall(address, frame, name, [text for text in shown if text], result)


def _result(memory: Memory, registers: Sequence[int], address: int, name: str) -> int | None:
    """If handlers were entered on the way back, the result is in the first one's frame."""
    if name.endswith("sigreturn"):
        return signed(registers[RAX])
    while registers[RIP] != address + CALL_BYTES:
        saved = handlers.entering(memory, registers)
        if saved is None or saved[RSP] == registers[RSP]:
            return None
        registers = saved
    return signed(registers[RAX])


def _arguments(
    memory: Memory, kinds: list[str], values: list[int], result: int | None
) -> list[str]:
    """The text of each argument, or "" for one that is not shown. `result` is None before the call.
    strace_tables.py says what a kind is."""
    texts = []
    for index, kind in enumerate(kinds):
        value = values[index]
        count = values[index + 1] if index + 1 < len(values) else 0  # A size follows its buffer.
        if kind.endswith("!") and (result is None or result < 0):
            kind = "pointer"
        elif kind == "data!":
            count = result or 0
        elif kind == "create" and not values[index - 1] & O_CREAT:
            kind = "absent"
        try:
            texts.append(_format(memory, kind.removesuffix("!"), value, count))
        except BadAddress:
            texts.append(_format(memory, "pointer", value, 0))
    return texts


def _format(memory: Memory, kind: str, value: int, count: int) -> str:
    if kind in CHOICES:
        return CHOICES[kind].get(value & 0xFFFF_FFFF, hex(value))
    if kind in FLAG_SETS:
        return _flags(kind, value & 0xFFFF_FFFF)
    match kind:
        case "absent":
            return ""
        case "folder" if signed(value, 32) == AT_FDCWD:
            return "AT_FDCWD"
        case "int" | "folder":
            return str(signed(value, 32))
        case "long":
            return str(signed(value))
        case "mode" | "create":
            return f"0{value & 0o177777:02o}"
        case "signal":
            return f"SIG{SIGNAL_NAMES[value]}" if value in SIGNAL_NAMES else str(signed(value, 32))
        case "path":
            return quoted(memory.string(value, 4096), 4096)
        case "data":
            return quoted(memory.read(value, min(count, SHOWN_BYTES + 1)), SHOWN_BYTES)
        case "timespec":
            return "{{tv_sec={}, tv_nsec={}}}".format(*struct.unpack("<qq", memory.read(value, 16)))
        case "signals":
            return _signals(memory.word(value))
        case "action":
            return _signal_action(memory, value)
        case "iovec":
            rows = struct.iter_unpack("<QQ", memory.read(value, 16 * min(count, SHOWN_ITEMS)))
            items = [
                f"{{iov_base={_format(memory, 'data', base, length)}, iov_len={length}}}"
                for base, length in rows
            ]
            return _array(items, count)
        case "pollfd":
            rows = struct.iter_unpack("<iH2x", memory.read(value, 8 * min(count, SHOWN_ITEMS)))
            items = [f"{{fd={fd}, events={_flags('poll', events)}}}" for fd, events in rows]
            return _array(items, count)
    if value == 0:
        return "NULL" if kind == "pointer" else "0"
    return hex(value)


def _array(first_items: list[str], count: int) -> str:
    more = ", ..." if count > len(first_items) else ""
    return f"[{', '.join(first_items)}{more}]"


def _signal_action(memory: Memory, address: int) -> str:
    handler, flags, restorer, mask = struct.unpack("<4Q", memory.read(address, 32))
    name = {0: "SIG_DFL", 1: "SIG_IGN"}.get(handler, hex(handler))
    flag_names = _flags("handling", flags & 0xFFFF_FFFF)
    fields = [f"sa_handler={name}", f"sa_mask={_signals(mask)}", f"sa_flags={flag_names}"]
    if "SA_RESTORER" in flag_names:
        fields.append(f"sa_restorer={_format(memory, 'pointer', restorer, 0)}")
    return "{" + ", ".join(fields) + "}"


def _signals(mask: int) -> str:
    """A set that holds most signals is written as `~` and those that it lacks."""
    holds_most = mask.bit_count() > _MOST_SIGNALS
    listed = ~mask if holds_most else mask
    numbers = [number for number in range(1, 65) if listed & (1 << (number - 1))]
    names = " ".join(SIGNAL_NAMES.get(number, str(number)) for number in numbers)
    return f"~[{names}]" if holds_most else f"[{names}]"


def _flags(kind: str, value: int) -> str:
    field, values, bits = FLAG_SETS[kind]
    names = [values[value & field]] if value & field in values else []
    rest = value & ~field if names else value
    for name, bit in bits.items():
        if rest & bit == bit:
            names.append(name)
            rest &= ~bit
    if rest:
        names.append(hex(rest))
    return "|".join(names) or "0"


def quoted(data: bytes, limit: int) -> str:
    """As a C string: an octal escape is padded only if a digit follows."""
    shown, text = data[:limit], ""
    for byte, following in zip(shown, shown[1:] + b" ", strict=False):
        octal = f"\\{byte:03o}" if following in b"01234567" else f"\\{byte:o}"
        text += _ESCAPES.get(byte) or (chr(byte) if 32 <= byte < 127 else octal)
    return f'"{text}"...' if len(data) > limit else f'"{text}"'
