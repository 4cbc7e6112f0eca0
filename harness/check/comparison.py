"""The frame of a comparison between one routine and the model, and the report of a mismatch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import harness
from harness.errors import Error

if TYPE_CHECKING:
    from harness.testing.program import Program

MAX_DIFFERENCES = 8  # the most that one report lists
SEQUENCES = (list, tuple, bytes, bytearray)

Case = TypeVar("Case")


class Mismatch(Error):
    """The assembly and the model disagree."""


def differences(actual: Any, expected: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The name and both values of each innermost part that differs, such as `sprites[3].x`."""
    if actual == expected:
        return
    if hasattr(expected, "_asdict") and isinstance(actual, tuple) and len(actual) == len(expected):
        actual, expected = dict(zip(expected._fields, actual, strict=True)), expected._asdict()
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        for name in {**expected, **actual}:
            inner = f"{path}.{name}" if path else str(name)
            yield from differences(actual.get(name), expected.get(name), inner)
    elif isinstance(actual, SEQUENCES) and isinstance(expected, SEQUENCES):
        if len(actual) != len(expected):
            yield f"length of {path or 'result'}", len(actual), len(expected)
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=False)):
            yield from differences(ours, theirs, f"{path or 'result'}[{index}]")
    else:
        yield path or "result", actual, expected


class Trial:
    """One run of a comparison: a fresh program, its own random numbers, and a count of cases."""

    def __init__(self, program: Program, random: Random, effort: float = 1) -> None:
        self.program, self.random, self._effort = program, random, effort
        self.cases = 0
        #: What holds for many cases, such as the level. A mismatch shows it with the inputs.
        self.setting: dict[str, Any] = {}

    def rounds(self, usual: int) -> range:
        """For a loop over random cases, which `--effort` makes longer or shorter."""
        return range(max(1, round(usual * self._effort)))

    def share_of(self, cases: Iterable[Case]) -> list[Case]:
        """All of a fixed set of cases or, with an `--effort` under 1, that share of them."""
        every = list(cases)
        if self._effort >= 1:
            return every
        return self.random.sample(every, len(self.rounds(len(every))))

    def expect(self, actual: Any, expected: Any, /, **inputs: Any) -> None:
        """Count a case, and raise `Mismatch` if the game's value is not the model's.

        The values may be nested mappings, named tuples, lists or bytes. `inputs` are only for
        the report.
        """
        __tracebackhide__ = True
        self.cases += 1
        first_few = islice(differences(actual, expected), MAX_DIFFERENCES)
        found = [f"  {name} is {ours}; the model has {theirs}" for name, ours, theirs in first_few]
        if not found:
            return
        given = inputs | self.setting
        where = f"tick {given.pop('tick')}" if "tick" in given else f"case {self.cases}"
        lines = [f"differs from the model at {where}:", *found]
        if given:
            lines += ["given", *(_show(name, value) for name, value in given.items())]
        raise Mismatch("\n".join(lines))


def _show(name: str, value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return "\n    ".join([f"  {name}:", *value.splitlines()])
    return f"  {name} = {value!r}"


Body = Callable[[Trial], None]


class Comparison(NamedTuple):
    """A named function that tries a routine on many cases."""

    game: str
    name: str  # the routine, or "play"
    cases: str  # a few words on what the cases are
    body: Body

    def __str__(self) -> str:
        return f"{self.game}:{self.name}"

    def trial(self, program: Program | None = None, seed: int = 0, effort: float = 1) -> Trial:
        """Prepare a run. Its cases depend on the seed and the effort, not on what else is run."""
        program = program or harness.load(self.game, seed=seed)
        return Trial(program, Random(f"{seed} {self}"), effort)


class Comparisons(list[Comparison]):
    """A module's comparisons, gathered by a decorator."""

    def __init__(self, game: str) -> None:
        super().__init__()
        self._game = game

    def of(self, name: str, cases: str) -> Callable[[Body], Body]:
        """A decorator that adds its function, as the comparison of the routine `name`."""

        def add(body: Body) -> Body:
            self.append(Comparison(self._game, name, cases, body))
            return body

        return add
