"""Watches a running machine for breakpoints and watchpoints, and notes each hit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from harness.debugger.stops import Change, Reason, Stop, Triggers, Watchpoint
from harness.machine.cpu import Machine, Probe
from harness.machine.instruction import Instruction


class Hit(NamedTuple):
    """One occasion on which a breakpoint or a watchpoint has fired."""

    moment: int  # just before the instruction that caused it
    stop: Stop


class TriggerMonitor:
    """Within `armed`, each access that a watchpoint is waiting for adds to `hits`."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._memory = machine, machine.memory
        self.hits: list[Hit] = []
        # Adding or removing a watch makes the machine translate its code again. So a watch stays
        # on the machine between commands, and is only removed when a command does not want it.
        self._watches: dict[Watchpoint, ExitStack] = {}
        self._contents: dict[Watchpoint, bytearray] = {}  # of each armed one, as last seen
        self._halts_at_hit = False
        self._memory.write_listeners.append(self._on_kernel_write)

    @contextmanager
    def armed(self, triggers: Triggers, probe: Probe, halt_at_hit: bool) -> Iterator[None]:
        """Turn the watchpoints on, and have `probe` called at each of the triggers' addresses."""
        self._set_watches(triggers)
        self._contents = {
            watched: bytearray(self._memory.peek(watched.start, watched.size))
            for watched in triggers.watchpoints
        }
        self.hits, self._halts_at_hit = [], halt_at_hit
        for address in triggers.addresses:
            self._machine.add_probe(address, probe)
        try:
            yield
        finally:
            self._contents = {}
            for address in triggers.addresses:
                self._machine.remove_probe(address, probe)

    def _set_watches(self, triggers: Triggers) -> None:
        for watched in list(self._watches):
            if watched not in triggers.watchpoints:
                self._watches.pop(watched).close()
        for watched in triggers.watchpoints:
            if watched not in self._watches:
                callback = partial(self._on_access, watched)
                watch = self._machine.watch(
                    watched.start, watched.size, watched.reads, watched.writes, callback
                )
                self._watches[watched] = ExitStack()
                self._watches[watched].enter_context(watch)

    def _on_access(
        self, watched: Watchpoint, _instruction: Instruction, _writes: bool, address: int, size: int
    ) -> None:
        if watched in self._contents and (stop := self._stop_for(watched, address, size)):
            self.hits.append(Hit(self._machine.position, stop))
            if self._halts_at_hit:
                self._machine.halt()

    def _on_kernel_write(self, address: int, size: int) -> None:
        for watched in self._contents:
            is_written = watched.writes and watched.overlaps(address, size)
            if is_written and (stop := self._stop_for(watched, address, size)):
                self.hits.append(Hit(self._machine.count - 1, stop))  # before the `syscall`

    def _stop_for(self, watched: Watchpoint, address: int, size: int) -> Stop | None:
        """The stop for an access that has just been made. None for a write that changed nothing."""
        first = max(address, watched.start)
        end = min(address + size, watched.start + watched.size)
        part, contents = slice(first - watched.start, end - watched.start), self._contents[watched]
        old, new = bytes(contents[part]), self._memory.peek(first, end - first)
        if old != new and len(old) == len(new):
            contents[part] = new
            return Stop(Reason.WATCHPOINT, watchpoint=watched, change=Change(first, old, new))
        if watched.reads or watched.every_write:
            return Stop(Reason.WATCHPOINT, watchpoint=watched)
        return None
