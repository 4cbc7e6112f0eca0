"""Hooks on every instruction, block or memory access. Each makes runs counted while it is on."""

from __future__ import annotations

from collections.abc import Callable

from harness.machine import engine as uc
from harness.machine.cpu import Machine
from harness.machine.decode import decode
from harness.machine.paging import CHUNK, CHUNK_SHIFT, pieces

CodeCallback = Callable[[int, int, int, int], None]  # (engine, address, size, unused)
AccessCallback = Callable[[int, bool, int, int, int], None]  # (rip, writes, address, size, value)

WIDEST_ACCESS = 8  # Unicorn splits wider ones


class Observer:
    """Add hooks between runs, and `close` to remove them all."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._hooks: list[int] = []

    def _add(self, kind: int, callback: object, begin: int = 1, end: int = 0) -> None:
        self._hooks.append(self._machine.engine.hook(kind, callback, begin, end))
        self._machine.count_instructions(True)

    def instructions(self, callback: CodeCallback) -> None:
        self._add(uc.HOOK_CODE, uc.CodeHook(callback))

    def blocks(self, callback: CodeCallback) -> None:
        self._add(uc.HOOK_BLOCK, uc.CodeHook(callback))

    def accesses(
        self,
        callback: AccessCallback,
        reads: bool = True,
        writes: bool = True,
        within: range | None = None,
    ) -> None:
        """Before each access; `value` is what a write stores. With `within`, the callback may
        also get accesses just below it."""
        machine = self._machine
        paging, mend_flags = machine.memory.paging, machine.internals.mend_flags
        virtual, rip_value = paging.virtual, memoryview(bytearray(8)).cast("Q")
        read_rip, _ = machine.engine.batch([uc.REG_RIP], rip_value)
        loses_flags: dict[int, bool] = {}

        def on_access(_engine: int, kind: int, at: int, size: int, value: int, _word: int) -> None:
            read_rip()
            rip = rip_value[0]
            if rip not in loses_flags:  # These store the flags before they reach memory.
                found = decode(machine.memory, rip)
                loses_flags[rip] = not found or found.is_string or "pushf" in found.mnemonic
            if loses_flags[rip]:
                mend_flags()
            address = virtual[at >> CHUNK_SHIFT] | at & CHUNK - 1
            callback(rip, kind == uc.MEM_WRITE, address, size, value)

        kinds = uc.HOOK_MEM_READ * reads | uc.HOOK_MEM_WRITE * writes
        hook = uc.MemoryHook(on_access)
        if within is None:
            self._add(kinds, hook)
            return
        for address, offset, size in pieces(max(0, within.start - WIDEST_ACCESS + 1), within.stop):
            begin = paging.chunk(address).physical + offset  # Unicorn filters by physical address.
            self._add(kinds, hook, begin, begin + size - 1)

    def close(self) -> None:
        while self._hooks:
            self._machine.engine.unhook(self._hooks.pop())
            self._machine.count_instructions(False)
