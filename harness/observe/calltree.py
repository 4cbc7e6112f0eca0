"""The calls of a run, with their arguments and results."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.errors import Error
from harness.machine.cpu import HALT
from harness.machine.registers import NAMES, RAX
from harness.observe.flow import Activation, Flow
from harness.observe.routines import Routines
from harness.observe.trace import BATCH, LINGER, routine_named
from harness.running.runner import Runner


class Call(NamedTuple):
    """A routine's entry, or its return."""

    returns: bool
    depth: int
    entry: int
    frame: int
    values: dict[str, int]  # its arguments; or rax, unless it was abandoned, as by longjmp


class _Tree(Flow):
    def __init__(self, runner: Runner, root: int | None) -> None:
        super().__init__(runner.process)
        self.calls: list[Call] = []
        self._routines = Routines(self.image, self.machine.memory)
        self._runner, self._root = runner, root
        self._attached, self._shown_at = False, 0
        self._top: int | None = 0 if root is None else None  # the depth at which to show

    def entered(self, activation: Activation) -> None:
        depth = len(self.stack) - 1
        if self._top is None and activation.entry == self._root:
            self._top = depth
        if self._top is not None:
            used = self._routines.arguments(activation.entry)
            values = {NAMES[index]: activation.registers[index] for index in used}
            self.calls.append(
                Call(False, depth - self._top, activation.entry, self.process.frame, values)
            )

    def left(self, activation: Activation) -> None:
        self._end(activation, {"rax": self.machine.registers[RAX]})

    def abandoned(self, activation: Activation) -> None:
        self._end(activation, {})

    def _end(self, activation: Activation, values: dict[str, int]) -> None:
        if self._top is not None:
            depth = len(self.stack) - self._top
            self.calls.append(Call(True, depth, activation.entry, self.process.frame, values))
            if not depth and self._root is not None:
                self._top = None

    def _on_root(self, _address: int) -> None:
        if not self._attached:
            self.machine.halt()

    def _follow(self, wanted: bool) -> None:
        if wanted != self._attached:
            self._attached = wanted
            (self.attach if wanted else self.detach)()

    def run(self) -> Iterator[Call]:
        runner, root = self._runner, self._root
        if root is None:
            self._follow(True)
        else:
            self.machine.add_probe(root, self._on_root)
        try:
            while runner.running:
                try:
                    stop = runner.execute(10 * BATCH)
                except Error:
                    yield from self.calls
                    raise
                if stop == HALT:
                    self._follow(True)
                    self.begin_call()
                self._shown_at = self.executed if self.calls else self._shown_at
                yield from self.calls
                self.calls.clear()
                if self._top is None and self.executed - self._shown_at > 10 * LINGER:
                    self._follow(False)
                runner.serve(stop)
        finally:
            self._follow(False)
            if root is not None:
                self.machine.remove_probe(root, self._on_root)


def calls(runner: Runner, routine: str | None = None) -> Iterator[Call]:
    """With `routine`, only its calls and those beneath them."""
    root = routine_named(runner.process.image, routine).address if routine else None
    return _Tree(runner, root).run()
