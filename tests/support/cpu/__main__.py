"""Compare the forms whose names match a pattern, and show how they differ."""

import argparse

from tests.support.cpu import blocks, cases, compare, stored, values


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.cpu", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--depth", choices=("quick", "thorough", "exhaustive"), default="thorough")
    parser.add_argument("--shapes", help="such as registers,memory: see forms.encode")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=1, help="reports for each form that differs")
    parser.add_argument("--blocks", type=int, help="run so many random loops instead of forms")
    parser.add_argument("--step", type=int, help="run counted, pausing after so many instructions")
    parser.add_argument("--store", action="store_true", help="record the real CPU's results")
    arguments = parser.parse_args()
    if arguments.store:
        return stored.write()
    depth = getattr(cases, arguments.depth.upper())
    if arguments.shapes:
        depth = cases.Depth(tuple(arguments.shapes.split(",")) * 3, depth.states)
    pools = values.Pools(arguments.seed)
    if arguments.blocks:
        groups = [[blocks.block_case(pools, number)] for number in range(arguments.blocks)]
    else:
        forms = cases.compared_forms(arguments.pattern)
        groups = (cases.cases_of(form, depth, pools, arguments.seed) for form in forms)
    wrong = []
    for name, reports in compare.differences(groups, arguments.step):
        wrong.append(f"{name}({len(reports)})")
        print(*reports[: arguments.show], sep="\n", end="\n" * bool(arguments.show), flush=True)
    print(f"{len(wrong)} differ:", *wrong)
    return bool(wrong)


raise SystemExit(main())
