"""Files of format 1 open as they did in 1.0.0, whose editor gave format1/as_released.json."""

import json
from pathlib import Path

import pytest

import harness
from tests.support.levels import drawn, parse, title

FOLDER = Path(__file__).with_name("format1")
RELEASED = json.loads((FOLDER / "as_released.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def program():
    return harness.load("baremetal")


def verdict(program):
    """The editor's status line, and the cell that it marks."""
    fault = program.call("editor_fault")
    if not fault.eax:
        return "Ready: P plays it, and Q comes back here.", fault.signed.edx
    start = "Cannot be won: " if fault.ecx else "Cannot be played: "
    return start + program.string(fault.eax), fault.signed.edx


@pytest.mark.parametrize("name", RELEASED)
def test_it_has_the_same_title_map_verdict_and_goal(program, name):
    then = RELEASED[name]
    assert parse(program, (FOLDER / name).read_bytes()) is None
    assert (title(program), drawn(program)) == (then["title"], then["map"])
    assert verdict(program) == (then["verdict"], then["fault_cell"])
    if "goal" in then:
        program["own_level_flag"] = 1
        program.call("init_game")
        goal = {"keys": program["keys_total"], "enemies": program["enemies_total"]}
        assert (goal, program["exit_count"]) == (then["goal"], 0)


@pytest.mark.parametrize("name", RELEASED)
def test_it_is_saved_in_format_1_again(program, name):
    then, text = RELEASED[name], bytearray(program["LEVEL_TEXT_ROOM"])
    parse(program, (FOLDER / name).read_bytes())
    program.call("level_format", text)
    lines = text.partition(b"\0")[0].decode().splitlines()
    assert lines == [then["title"] or "Untitled", "", *then["map"]]
