"""`python -m bench [PART ...]` measures the figures of docs/performance.md.

It exits with 1 if a target is missed.
"""

import argparse
import compileall
import sys
from importlib import import_module

from bench.common import ROOT, Row

#: Each part is a module with a function `measure`. Here are its title and its baseline.
PARTS = {
    "raycaster": ("The raycaster", "The original"),
    "voxel": ("The voxel world", "MineAssemble"),
    "peers": ("The harness against its peers", "Peer"),
    "observers": ("Watching a run", "Baseline"),
    "vectors": ("Vector code", "Baseline"),
    "floating": ("Floating point", "Baseline"),
    "building": ("Building", "Baseline"),
    "classroom": ("Testing kernels and a class", "Peer"),
    "debugger": ("The debugger", "Baseline"),
    "scaling": ("Large jobs", "A tenth of the job"),
}


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cells(row: Row, scaling: bool) -> tuple[list[str], bool]:
    """The row's cells in its table, and whether it meets its target."""
    more_is_better = row.unit == "fps" or row.unit.endswith("/s")
    if row.target is None:
        met = True
    else:
        met = row.ours >= row.target if more_is_better else row.ours <= row.target
    ratio = ""
    if row.baseline and row.ours:
        times = row.ours / row.baseline if more_is_better or scaling else row.baseline / row.ours
        ratio = f"{number(times)}x"
    target = number(row.target) + ("" if met else " (missed)")
    return [row.label, row.unit, number(row.ours), number(row.baseline), ratio, target], met


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    compileall.compile_dir(ROOT / "harness", quiet=1)  # as installing does
    all_met = True
    for part in parts:
        title, baseline = PARTS[part]
        ratio = "Growth" if part == "scaling" else "Better by"
        print(f"\n## {title}\n\n| | Unit | Ours | {baseline} | {ratio} | Target |")
        print("|---|---|--:|--:|--:|--:|")
        for row in import_module(f"bench.{part}").measure():
            text, met = cells(Row(*row), part == "scaling")
            print(f"| {' | '.join(text)} |", flush=True)
            all_met &= met
    return 0 if all_met else 1


sys.exit(main())
