"""Exact instruction counts, by routine, by source line and by frame."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.lines import Line
from harness.linux.process import Process
from harness.observe.flow import Activation, Flow


class Routine(NamedTuple):
    name: str
    own: int
    inclusive: int
    calls: int


class Profiler(Flow):
    """As in valgrind, each round of a `rep` counts, and so does the test that ends it."""

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self.frames: Counter[int] = Counter()
        self._calls: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])
        self._inclusive: Counter[int] = Counter()
        self._active: Counter[int] = Counter()
        self._frame, self._counted = process.frame, 0
        self._starts: list[int] = []
        process.event_listeners.append(self._on_event)

    def _on_event(self, _event: object) -> None:
        self.frames[self._frame] += self.executed - self._counted
        self._frame, self._counted = self.process.frame, self.executed

    def entered(self, activation: Activation) -> None:
        self._active[activation.entry] += 1

    def left(self, activation: Activation) -> None:
        entry, cost = activation.entry, self.executed - activation.started
        call = self._calls[activation.site.address if activation.site else 0, entry]
        call[0] += 1
        call[1] += cost
        self._active[entry] -= 1
        if not self._active[entry]:  # A recursion is counted once.
            self._inclusive[entry] += cost

    abandoned = left

    def finish(self) -> None:
        self._on_event(None)
        while self.stack:
            self.left(self.stack.pop())
        # A label that is only jumped to is part of the routine before it.
        declared = (s.address for s in self.image.symbols.outer if s.code and s.declared)
        self._starts = sorted({0, self.image.entry, *self._inclusive, *declared})

    def owner(self, address: int) -> int:
        return self._starts[bisect_right(self._starts, address) - 1]

    def addresses(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        for block in self.blocks:
            for instruction in block.instructions if block.runs else ():
                counts[instruction.address] += block.runs
        return counts

    def routines(self) -> list[Routine]:
        own: Counter[int] = Counter()
        for address, count in self.addresses().items():
            own[self.owner(address)] += count
        calls: Counter[int] = Counter()
        beneath: Counter[int] = Counter()
        for (site, entry), (times, cost) in self._calls.items():
            calls[entry] += times
            beneath[self.owner(site)] += cost
        # One that was already running when the profile began has no call to go by.
        return [
            Routine(
                self.image.symbols.label(entry),
                count,
                max(count, self._inclusive[entry]) if calls[entry] else count + beneath[entry],
                calls[entry],
            )
            for entry, count in own.most_common()
        ]

    def lines(self) -> list[tuple[Line, int]]:
        counts: Counter[Line] = Counter()
        for address, count in self.addresses().items():
            if line := self.image.lines.at(address):
                counts[line] += count
        return counts.most_common()

    def callgrind(self) -> Iterator[str]:
        """The lines of a file for KCachegrind or callgrind_annotate."""
        yield from ("# callgrind format", "version: 1", "creator: baremetal-harness")
        yield from (f"cmd: {self.image.name}", "positions: instr line", "events: Ir")
        yield f"summary: {self.executed}"
        calls = defaultdict(list)
        for (site, entry), (times, cost) in self._calls.items():
            calls[site].append((entry, times, cost))
        routine, current = -1, ""
        for address, count in sorted(self.addresses().items()):
            file, position = self._position(address)
            if self.owner(address) != routine:
                routine = self.owner(address)
                current = self._position(routine)[0]
                yield from ("", f"fl={current}", f"fn={self.image.symbols.label(routine)}")
            if file != current:
                current = file
                yield f"fi={file}"
            yield f"{position} {count}"
            for entry, times, cost in calls.get(address, ()):
                file, target = self._position(entry)
                yield from (f"cfl={file}", f"cfn={self.image.symbols.label(entry)}")
                yield from (f"calls={times} {target}", f"{position} {cost}")

    def _position(self, address: int) -> tuple[str, str]:
        line = self.image.lines.at(address)
        return (
            (str(line.path), f"{address:#x} {line.number}") if line else ("???", f"{address:#x} 0")
        )
