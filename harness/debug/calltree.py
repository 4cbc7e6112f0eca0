"""The calls of a run, with their arguments and results."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.debug.flow import Activation, Flow
from harness.debug.routines import Routines
from harness.debug.runner import Runner
from harness.debug.trace import BATCH
from harness.errors import Error
from harness.machine.registers import NAMES, RAX


class Call(NamedTuple):
    """A routine's entry, or its return."""

    returns: bool
    depth: int
    entry: int
    frame: int
    values: dict[str, int]  # the registers that it takes as arguments, or rax


class _Tree(Flow):
    def __init__(self, runner: Runner, root: int | None) -> None:
        super().__init__(runner.process)
        self.calls: list[Call] = []
        self._routines = Routines(self.image, self.machine.memory)
        self._root = root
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
        if self._top is not None:
            depth, values = len(self.stack) - self._top, {"rax": self.machine.registers[RAX]}
            self.calls.append(Call(True, depth, activation.entry, self.process.frame, values))
            if not depth and self._root is not None:
                self._top = None


def calls(runner: Runner, routine: str | None = None) -> Iterator[Call]:
    """With `routine`, only its calls and those beneath them."""
    tree = _Tree(runner, runner.process.image.symbols[routine].address if routine else None)
    tree.attach()
    try:
        while runner.running:
            try:
                stop = runner.execute(10 * BATCH)
            except Error:
                yield from tree.calls
                raise
            yield from tree.calls
            tree.calls.clear()
            runner.serve(stop)
    finally:
        tree.detach()
