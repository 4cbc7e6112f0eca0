"""The ends of the history."""

import pytest

pytestmark = pytest.mark.asm("baremetal")


def test_a_move_says_whether_there_was_a_step_to_take(program):
    for name, step in (("history_oldest", 4), ("history_now", 5), ("history_newest", 6)):
        program[name] = step
    moves = [
        (program.call("history_move", edi=way).eax, program["history_now"])
        for way in (-1, -1, 1, 1, 1)
    ]
    assert moves == [(1, 4), (0, 4), (1, 5), (1, 6), (0, 6)]
