"""Transitional: the old hooks, as calls to Python from copies. Use an `Instrument` instead."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from harness.machine.cpu import Machine
from harness.machine.rewrite.instrument import Instrument


class _Hook(Instrument):
    def __init__(self, **methods: Any) -> None:
        vars(self).update(methods)


class Observer:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._hooks: list[Instrument] = []

    def _add(self, **methods: Any) -> None:
        self._hooks.append(_Hook(**methods))
        self._machine.attach(self._hooks[-1])

    def instructions(self, callback: Callable[..., None]) -> None:
        self._add(
            enter=lambda c: (
                c.instructions[0].repeats
                and c.python(lambda _, i: callback(0, i.address, i.size, 0))
            ),
            before=lambda c, i: (
                i.repeats or c.python(lambda _, i: callback(0, i.address, i.size, 0))
            ),
        )

    def blocks(self, callback: Callable[..., None]) -> None:
        def enter(code: Any) -> None:
            start, end = code.instructions[0].address, code.instructions[-1].end
            code.python(lambda *_: callback(0, start, end - start, 0))

        self._add(enter=enter)

    def accesses(
        self,
        callback: Callable[..., None],
        reads: bool = True,
        writes: bool = True,
        within: Any = None,
    ) -> None:
        noted: list[Any] = []

        def note(machine: Machine, instruction: Any) -> None:
            noted.clear()
            for operand, does_read, does_write in instruction.accesses:
                address = machine.address_of(operand)
                for at in range(address, address + operand.size, 8):
                    size = min(8, address + operand.size - at)
                    if within is None or (at < within.stop and at + size > within.start):
                        if does_read and reads:
                            callback(instruction.address, False, at, size, 0)
                        if does_write and writes:
                            noted.append((at, size, machine.memory.peek(at, size)))

        def tell(machine: Machine, instruction: Any) -> None:
            for at, size, old in noted:
                new = machine.memory.peek(at, size)
                machine.memory.raw_write(at, old)
                try:
                    callback(instruction.address, True, at, size, int.from_bytes(new, "little"))
                finally:
                    machine.memory.raw_write(at, new)

        self._add(before=partial(_if_memory, note), after=partial(_if_memory, tell))

    def close(self) -> None:
        while self._hooks:
            self._machine.detach(self._hooks.pop())


def _if_memory(handler: Any, code: Any, instruction: Any) -> None:
    if instruction.accesses:
        code.python(handler)
