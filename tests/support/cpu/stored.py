"""A real CPU's results for the quick cases, as a checksum for each form, for hosts without one."""

from itertools import islice
from pathlib import Path

from tests.support.cpu import blocks, cases, compare, native, values

PATH = Path(__file__).with_name("native-results.txt")
#: The CPUs that are known to give the stored results: Zen 3 and Zen 5.
MODELS = (("AuthenticAMD", 25), ("AuthenticAMD", 26))
SEED, BLOCKS = 0, 60


def groups():
    """The quick cases: a list for each form, and one for each random loop."""
    pools = values.Pools(SEED)
    for form in cases.compared_forms():
        yield cases.cases_of(form, cases.QUICK, pools, SEED)
    for number in range(BLOCKS):
        yield [blocks.block_case(pools, number)]


def digests(groups, run):
    """By the name of each group, the checksum of the outcomes that `run` gives for its cases."""
    found = {}
    for batch in compare.batches(groups):
        outcomes = iter(run([case for group in batch for case in group]))
        for group in batch:
            found[group[0].form] = compare.digest(group, list(islice(outcomes, len(group))))
    return found


def read():
    return dict(line.split() for line in PATH.read_text().splitlines() if line[0] != "#")


def write():
    assert native.model() in MODELS, "this needs x86-64 Linux on an AMD Zen 3 or Zen 5"
    lines = [f"{name} {digest}\n" for name, digest in digests(groups(), native.run).items()]
    PATH.write_text("".join(["# Made by `python -m tests.support.cpu --store`.\n", *lines]))
