"""`harness check`: compare the games' routines with their model in Python."""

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
FAILURES_SHOWN = 3  # The others are only named, since one bug often makes many comparisons fail.


class Outcome(NamedTuple):
    """How one comparison went."""

    comparison: Comparison
    cases: int  # that passed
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
    add("--effort", type=_effort, default=1, metavar="X", help="try X times as many cases")
    add("--strict", action="store_true", help="run every call in strict mode, which is slower")
    add("--list", action="store_true", help="list the comparisons, without running them")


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
    """Yield each comparison. On a terminal, show a progress bar below the printed rows."""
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


def _command_to_repeat(comparison: Comparison, options: argparse.Namespace) -> str:
    command = f"harness check {comparison}"
    if options.seed:
        command += f" --seed {options.seed}"
    if options.strict:
        command += " --strict"
    if options.effort != 1:
        command += f" --effort {options.effort}"
    return command


def _conclude(outcomes: list[Outcome], options: argparse.Namespace) -> int:
    """Print the failures or the totals, and return the exit status."""
    failed = [outcome for outcome in outcomes if outcome.failure]
    for comparison, cases, _, failure in failed[:FAILURES_SHOWN]:
        how = "" if isinstance(failure, Mismatch) else f"failed in case {cases + 1}: "
        print(f"\n{comparison} {how}{failure}")
        print(f"To see it again: {_command_to_repeat(comparison, options)}")
    if failed:
        names = ", ".join(str(outcome.comparison) for outcome in failed)
        print(f"\n{len(failed)} of {len(outcomes)} failed: {names}")
        return MISMATCH_STATUS
    cases = sum(outcome.cases for outcome in outcomes)
    seconds = sum(outcome.seconds for outcome in outcomes)
    print(f"\nThe model agrees in all {cases:,} cases ({seconds:.1f} s, seed {options.seed}).")
    return 0
