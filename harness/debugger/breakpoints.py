"""The user's breakpoints. They are kept by line or by name, so that they outlast a rebuild."""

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
    where: Line | str  # a line, or an expression for an address
    condition: str = ""
    addresses: list[int] = field(default_factory=list)  # none if a rebuild has removed its code
    test: Expression | None = None

    def __str__(self) -> str:
        return f"{self.where} if {self.condition}" if self.condition else str(self.where)


class Breakpoints:
    def __init__(self, sources: Sources, inspector: Inspector) -> None:
        self._sources, self._inspector = sources, inspector
        self._all: list[Breakpoint] = []
        #: Why a condition could not be worked out. The run stops there, as if it had held.
        self.trouble = ""

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(self._all[:])

    def add(self, where: Line | str, condition: str = "") -> Breakpoint:
        point = Breakpoint(where, condition.strip())
        self._resolve(point)
        self._all.append(point)
        return point

    def add_typed(self, text: str, current: Path | None) -> Breakpoint:
        """From text such as `12`, `sort.asm:12 if ecx == 3`, `swap` or `0x401000`."""
        where, _, condition = (part.strip() for part in f"{text} ".partition(" if "))
        return self.add(self._sources.parse_line(where, current) or where, condition)

    def remove(self, point: Breakpoint) -> None:
        self._all.remove(point)

    def at(self, *addresses: int) -> list[Breakpoint]:
        return [point for point in self._all if any(each in point.addresses for each in addresses)]

    def _resolve(self, point: Breakpoint) -> None:
        point.test = self._inspector.parse(point.condition) if point.condition else None
        if isinstance(point.where, Line):
            point.where = self._sources.with_code(point.where)
            point.addresses = self._sources.addresses(point.where)
            return
        address = self._inspector.address(point.where)
        if not self._inspector.may_be_code(address):
            raise UsageError(f"{point.where} is not code; to stop when it changes, watch it")
        point.addresses = [address]

    def rebuilt(self, sources: Sources, inspector: Inspector) -> list[str]:
        """Carry them over to a new build. Returns why some could not be."""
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
        points: dict[int, list[Breakpoint]] = defaultdict(list)
        for point in self._all:
            for address in point.addresses:
                points[address].append(point)
        return {address: partial(self._any_holds, each) for address, each in points.items()}

    def _any_holds(self, points: list[Breakpoint]) -> bool:
        try:
            return any(point.test is None or point.test().bits for point in points)
        except Error as error:
            self.trouble = f"The breakpoint's condition failed: {error}."
            return True
