"""The user's breakpoints. They are kept by line or by name, so that they survive a rebuild."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.binary.lines import Line
from harness.debugger.expressions import Expression
from harness.debugger.inspector import Inspector
from harness.debugger.sources import Sources
from harness.debugger.stops import Condition
from harness.errors import Error, UsageError


@dataclass(eq=False)
class Breakpoint:
    """A breakpoint as the user gave it, and the addresses that it has in the current build."""

    where: Line | str  # a line, or an expression for an address
    condition: str = ""
    addresses: list[int] = field(default_factory=list)  # empty if a rebuild removed its code
    parsed_condition: Expression | None = None

    def __str__(self) -> str:
        return f"{self.where} if {self.condition}" if self.condition else str(self.where)


class Breakpoints:
    """The set of breakpoints."""

    def __init__(self, sources: Sources, inspector: Inspector) -> None:
        self._sources, self._inspector = sources, inspector
        self._all: list[Breakpoint] = []
        #: Why a condition could not be evaluated. The run stops there, as if it were true.
        self.condition_error = ""

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(self._all[:])  # a copy, so that the caller may remove some

    def add(self, where: Line | str, condition: str = "") -> Breakpoint:
        point = Breakpoint(where, condition.strip())
        self._resolve(point)
        self._all.append(point)
        return point

    def add_typed(self, text: str, current: Path | None) -> Breakpoint:
        """Add one from text such as `12`, `sort.asm:12 if ecx == 3`, `swap` or `0x401000`.

        `current` is the file that a bare line number refers to.
        """
        where, _, condition = (part.strip() for part in f"{text} ".partition(" if "))
        return self.add(self._sources.parse_line(where, current) or where, condition)

    def remove(self, point: Breakpoint) -> None:
        self._all.remove(point)

    def at(self, *addresses: int) -> list[Breakpoint]:
        return [point for point in self._all if any(each in point.addresses for each in addresses)]

    def _resolve(self, point: Breakpoint) -> None:
        """Find a breakpoint's addresses, and parse its condition."""
        point.parsed_condition = self._inspector.parse(point.condition) if point.condition else None
        if isinstance(point.where, Line):
            point.where = self._sources.with_code(point.where)
            point.addresses = self._sources.addresses(point.where)
            return
        address = self._inspector.address(point.where)
        if not self._inspector.may_be_code(address):
            raise UsageError(f"{point.where} is not code; to stop when it changes, watch it")
        point.addresses = [address]

    def move_to_new_build(self, sources: Sources, inspector: Inspector) -> list[str]:
        """Carry the breakpoints over to a new build. Returns a message for each that is lost."""
        old, self._sources, self._inspector = self._sources, sources, inspector
        problems = []
        for point in self._all:
            if isinstance(point.where, Line):
                point.where = sources.moved(point.where, old)
            point.addresses = []
            try:
                self._resolve(point)
            except Error as error:
                problems.append(f"The breakpoint at {point.where} is off: {error}.")
        return problems

    def conditions(self) -> dict[int, Condition]:
        """For each address that has breakpoints, a function that says whether to stop there."""
        points: dict[int, list[Breakpoint]] = defaultdict(list)
        for point in self._all:
            for address in point.addresses:
                points[address].append(point)
        return {address: partial(self._any_holds, each) for address, each in points.items()}

    def _any_holds(self, points: list[Breakpoint]) -> bool:
        try:
            conditions = (point.parsed_condition for point in points)
            return any(condition is None or condition().bits for condition in conditions)
        except Error as error:
            self.condition_error = f"The breakpoint's condition failed: {error}."
            return True
