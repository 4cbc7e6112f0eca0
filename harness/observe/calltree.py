"""The calls of a run, with their arguments and results."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.errors import Error
from harness.machine.registers import NAMES, RAX, RIP, RSP
from harness.observe.calls import DIVERTED, CallStack, Change, Edge, Frame
from harness.observe.routines import Routines
from harness.observe.trace import routine_named
from harness.running.observer import Stop
from harness.running.run import Attachment, Run

BATCH = 20_000  # instructions between yields
#: Taking the instrument off makes Unicorn translate everything again, so it stays on for this many
#: instructions after the routine, in case that is called again.
LINGER = 40_000


class Call(NamedTuple):
    """A routine's entry, or its return."""

    returns: bool
    depth: int
    entry: int
    frame: int  # of the run, in sixtieths of a second
    values: dict[str, int]  # its arguments; or rax, unless it was abandoned, as by longjmp


class _Tree:
    """Follows the calls of one run. With a `root`, the program runs free until it gets there."""

    def __init__(self, run: Run, root: int | None, library: bool) -> None:
        self._run, self._machine, self._root = run, run.machine, root
        self._hides_library = not library and run.image.uses_libc
        self._routines = Routines(run.image, run.machine.memory)
        self._stack = CallStack(run.process)
        self._stack.listener = self._on_frame
        self._attachment: Attachment[CallStack] | None = None
        self._calls: list[Call] = []
        self._shown: list[bool] = []  # for each frame
        self._depth = 0  # of those that are shown

    def _on_frame(self, frame: Frame, change: Change) -> None:
        entry, registers = frame.edge.entry, self._machine.registers
        if change is Change.BEGUN:
            self._shown.append(self._shows(frame.edge))
            if self._shown[-1]:
                used = self._routines.arguments(entry)
                arguments = {NAMES[index]: registers[index] for index in used}
                self._add(entry, arguments, returns=False)
                self._depth += 1
        elif self._shown.pop():
            self._depth -= 1
            result = {"rax": registers[RAX]} if change is Change.RETURNED else {}
            self._add(entry, result, returns=True)

    def _shows(self, edge: Edge) -> bool:
        if self._root is not None and not self._depth:
            return edge.entry == self._root
        is_library = self._run.image.is_library
        return not (self._hides_library and is_library(edge.site) and is_library(edge.entry))

    def _add(self, entry: int, values: dict[str, int], returns: bool) -> None:
        self._calls.append(Call(returns, self._depth, entry, self._run.process.frame, values))

    def _on_root(self, _address: int) -> None:
        if self._attachment is None:
            self._machine.halt()

    def _stop_following(self) -> None:
        if self._attachment:
            self._attachment.close()
            self._attachment = None

    def calls(self) -> Iterator[Call]:
        run, machine, root = self._run, self._machine, self._root
        if root is None:
            self._attachment = run.attach(self._stack)
        else:
            machine.add_probe(root, self._on_root)
        shown_at = machine.count
        try:
            for stop in run.stops(BATCH):
                if stop is Stop.HALT and self._attachment is None:
                    self._attachment = run.attach(self._stack)
                    entry, slot = machine.registers[RIP], machine.registers[RSP]
                    self._stack.push(Edge(0, entry, DIVERTED), slot)
                if self._calls:
                    shown_at = machine.count
                yield from self._calls
                self._calls.clear()
                if root is not None and not self._depth and machine.count - shown_at > LINGER:
                    self._stack.unwind()
                    self._stop_following()
        except Error:
            yield from self._calls
            raise
        finally:
            self._stop_following()
            if root is not None:
                machine.remove_probe(root, self._on_root)


def calls(run: Run, routine: str | None = None, library: bool = False) -> Iterator[Call]:
    """With `routine`, only its calls and those beneath them. Without `library`, none that the C
    library makes to itself."""
    root = routine_named(run.image, routine).address if routine else None
    return _Tree(run, root, library).calls()
