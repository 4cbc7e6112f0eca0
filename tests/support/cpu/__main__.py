"""Compare the forms whose names match a pattern, and show how they differ."""

import argparse

from tests.support.cpu import cases, compare, emulated, native, values


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.cpu", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--depth", choices=("quick", "thorough", "exhaustive"), default="thorough")
    parser.add_argument("--shapes", help="such as registers,memory: see forms.encode")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=1, help="reports for each form that differs")
    arguments = parser.parse_args()
    depth = getattr(cases, arguments.depth.upper())
    if arguments.shapes:
        depth = cases.Depth(tuple(arguments.shapes.split(",")) * 3, depth.states)
    pools, forms, wrong = values.Pools(arguments.seed), cases.compared_forms(arguments.pattern), []
    for start in range(0, len(forms), 20):
        batch = [
            case
            for form in forms[start : start + 20]
            for case in cases.cases_of(form, depth, pools, arguments.seed)
        ]
        reports = {}
        for case, *outcomes in zip(batch, native.run(batch), emulated.run(batch), strict=True):
            if report := compare.difference(case, *outcomes):
                reports.setdefault(case.form, []).append(report)
        for name, found in reports.items():
            wrong.append(f"{name}({len(found)})")
            for report in found[: arguments.show]:
                print(report, flush=True)
    print(f"{len(wrong)} of {len(forms)} forms differ:", *wrong)
    return bool(wrong)


raise SystemExit(main())
