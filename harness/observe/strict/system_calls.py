"""Strict mode's checks on system calls, whose failures a small program seldom looks at."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from harness.errors import BadPointer
from harness.linux.events import Event
from harness.linux.numbers import ERROR_NAMES, LEGACY_SYSCALLS
from harness.machine.cpu import FAULT, SYSCALL
from harness.machine.faults import LEGACY_SYSCALL
from harness.machine.registers import RAX, RIP, signed
from harness.observe.strace import CALL_BYTES, Request, request_in

if TYPE_CHECKING:
    from harness.observe.strict.strict import Strict

_FIRST_CALLS = ("read", "write", "open")  # those whose 32-bit numbers old tutorials teach


class SystemCalls:
    def __init__(self, strict: Strict) -> None:
        self._strict, self._machine = strict, strict.machine
        self._at_stop: Sequence[int] = ()
        self._unfinished: Request | None = None

    def listeners(self) -> list[tuple[list[Any], Any]]:
        return [
            (self._machine.stop_listeners, self._on_stop),
            (self._strict.process.event_listeners, self._on_event),
        ]

    def _on_stop(self, _unfinished: bool) -> None:
        self._at_stop, self._unfinished = self._machine.registers.tolist(), None

    def _on_event(self, event: Event | None) -> None:
        if event is None:
            return
        call = self._unfinished
        legacy = event.stop == FAULT and self._machine.fault.vector == LEGACY_SYSCALL
        if call is None and (legacy or event.stop == SYSCALL):
            call = request_in(self._at_stop, legacy)
        self._unfinished = call if event.waiting else None
        registers = self._machine.registers
        if call is None or event.waiting or registers[RIP] != call.address + CALL_BYTES:
            return
        result = signed(registers[RAX])
        if ERROR_NAMES.get(-result) == "EFAULT":
            raise self._strict.violation(BadPointer, call.address, _refusal(call))
        if call.name == "read" and result > 0:
            self._strict.overruns.check_span(call.address, "takes in", call.values[1], result)


def _refusal(call: Request) -> str:
    what = f"gives {call.name} a bad pointer, so that it fails with EFAULT"
    if call.legacy:
        return f"{what}. `int 0x80` takes only 32 bits of each, too few to reach the stack"
    if (meant := LEGACY_SYSCALLS.get(call.number)) in _FIRST_CALLS:
        return f"{what}. {call.number} is {meant} only for `int 0x80`"
    return f"{what}. The address of a variable is its label, without brackets"
