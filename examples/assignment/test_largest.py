"""The tests of an assignment: write `int largest(const int *values, int count)` in largest.asm.

On the model answer:  pytest examples/assignment
On the class:         pytest examples/assignment --asm-submissions=examples/assignment/submissions
"""

from array import array

import pytest

import harness

pytestmark = pytest.mark.asm(
    "largest.asm", provides="driver.c", instructions=100_000, require_global=True
)

CASES = {"one": [7], "last": [1, 2, 3], "middle": [4, 9, 2], "negative": [-5, -3, -8]}


@pytest.mark.parametrize("case", CASES)
def test_largest(program, case):
    values = CASES[case]
    found = program.call("largest", array("i", values), harness.i32(len(values))).signed.eax
    assert found == max(values), f"the largest of {values} is {max(values)}, not {found}"


def test_with_the_driver(submission):
    files = [submission / "largest.asm", submission / "driver.c"]
    assert harness.run(files, stdin="3 14 15 9", instructions=1_000_000).stdout == b"15\n"
