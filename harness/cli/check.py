"""`harness check`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from time import perf_counter
from typing import NamedTuple

import harness
from harness.check import select
from harness.check.comparison import Comparison, Mismatch
from harness.errors import Error, LoadError

MISMATCH_STATUS = 1
MAX_EFFORT = 1000
IN_FULL = 3  # failures; the rest are only named, since one fault often causes many


class Outcome(NamedTuple):
    comparison: Comparison
    cases: int
    seconds: float
    failure: Error | None


def _effort(text: str) -> float:
    try:
        if 0 < float(text) <= MAX_EFFORT:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and up to {MAX_EFFORT}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a game, a routine or a pattern; default: all")
    add("--seed", type=int, default=0, metavar="N", help="choose other random cases; default: 0")
    add("--effort", type=_effort, default=1, metavar="X", help="try X times as many of them")
    add("--strict", action="store_true", help="make every call a strict one, which is slower")
    add("--list", action="store_true", help="name the comparisons, and run none")


def main(options: argparse.Namespace) -> int:
    chosen = select(options.names + options.arguments)
    width = max(len(str(each)) for each in chosen)
    if options.list:
        print("\n".join(f"{each!s:{width}}  {each.cases}" for each in chosen))
        return 0
    outcomes = []
    print(f"{'routine':{width}}  result  {'cases':>7}  {'time':>6}")
    for outcome in _run(chosen, options):
        outcomes.append(outcome)
        comparison, cases, seconds, failure = outcome
        result = "FAILED" if failure else "ok"
        row = f"{comparison!s:{width}}  {result:6}  {cases:7,}  {seconds:5.2f}s  {comparison.cases}"
        print(row, flush=True)
    return _conclude(outcomes, options)


def _with_progress(chosen: Sequence[Comparison]) -> Iterator[Comparison]:
    """On a terminal, a bar stays below the rows that are printed."""
    if not sys.stdout.isatty():
        yield from chosen
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, transient=True) as progress:
        task = progress.add_task("", total=len(chosen))
        for done, comparison in enumerate(chosen):
            progress.update(task, completed=done, description=comparison.name)
            yield comparison


def _run(chosen: Sequence[Comparison], options: argparse.Namespace) -> Iterator[Outcome]:
    load = cache(lambda game: harness.load(game, seed=options.seed, strict=options.strict))
    for comparison in _with_progress(chosen):
        program = load(comparison.game)
        program.restore()
        trial = comparison.trial(program, options.seed, options.effort)
        started, failure = perf_counter(), None
        try:
            comparison.body(trial)
        except LoadError:
            raise
        except Error as error:
            failure = error
        yield Outcome(comparison, trial.cases, perf_counter() - started, failure)


def _conclude(outcomes: list[Outcome], options: argparse.Namespace) -> int:
    failed = [outcome for outcome in outcomes if outcome.failure]
    flags = f" --seed {options.seed}" * bool(options.seed) + " --strict" * options.strict
    flags += f" --effort {options.effort}" * (options.effort != 1)
    for comparison, cases, _, failure in failed[:IN_FULL]:
        how = "" if isinstance(failure, Mismatch) else f"failed in case {cases + 1}: "
        print(f"\n{comparison} {how}{failure}")
        print(f"To see it again: harness check {comparison}{flags}")
    if failed:
        names = ", ".join(str(outcome.comparison) for outcome in failed)
        print(f"\n{len(failed)} of {len(outcomes)} failed: {names}")
        return MISMATCH_STATUS
    cases, seconds = sum(o.cases for o in outcomes), sum(o.seconds for o in outcomes)
    print(f"\nThe model agrees in all {cases:,} cases ({seconds:.1f} s, seed {options.seed}).")
    return 0
