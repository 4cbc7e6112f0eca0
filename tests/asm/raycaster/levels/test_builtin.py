"""The built-in levels: what the first one holds, and that each can be won."""

from collections import Counter

import pytest

import harness
from tests.support.levels import BUILT_IN, centre, drawn
from tests.support.player import Player, tap


def test_the_first_level_is_the_crossroads():
    program = harness.load("baremetal", strict=True)
    program.call("init_game")
    cells = program["world_map"]
    start = [program[f"player_{part}"] for part in ("x", "y", "angle", "health")]
    assert start == [centre(15), centre(15), 0, 100]
    for at in range(32):
        assert {cells[at], cells[31 * 32 + at], cells[at * 32], cells[at * 32 + 31]} <= {1, 2, 3, 4}
    for at in range(1, 31):
        assert cells[15 * 32 + at] == cells[16 * 32 + at] == 0
        assert cells[at * 32 + 15] == cells[at * 32 + 16] == 0
    for left, top, material in (0, 0, 2), (17, 0, 3), (0, 17, 4), (17, 17, 1):
        quadrant = {cells[(top + y) * 32 + left + x] for x in range(15) for y in range(15)}
        assert quadrant == {0, material, 5}
    sprites = program.array("sprites", "Sprite", program["sprite_count"])
    assert Counter(sprite.type for sprite in sprites) == {1: 2, 2: 2, 3: 2, 4: 2}
    lights = program.array("lights", "Light", program["light_count"])[1:]
    assert [(each.x >> 8, each.y >> 8, each.colour) for each in lights] == [(5, 5, 1), (16, 16, 0)]


def test_the_levels_are_the_files_and_follow_one_another_round():
    program = harness.load("baremetal")
    program.call("init_game")
    for path, last in zip([*BUILT_IN, BUILT_IN[0]], [0, 0, 1, 0], strict=True):
        name, _, *rows = path.read_text().splitlines()
        assert (program.string("level_title"), drawn(program)) == (name, rows)
        assert program["last_level_flag"] == last
        assert program.call("level_check").eax == program.call("level_check_goal").eax == 0
        program.call("next_level")


@pytest.mark.parametrize("number", range(3))
def test_a_level_is_won_with_the_keyboard(number):
    with harness.start("baremetal", size=(40, 12)) as game:
        game.step(game.press("wait enter"))
        for _ in range(number):
            game["victory_flag"] = 1
            game.step(game.press("enter"))
        assert game["level_number"] == number
        Player(game).play(most_ticks=3 * 60 * 60)
        assert game["victory_flag"]
        assert game["keys_held"] == game["keys_total"] > 0
        assert game["enemies_dead"] == game["enemies_total"] > 0
        game.send(tap("\r"))
        game.step(2)
        assert (game["level_number"], game["victory_flag"]) == ((number + 1) % 3, 0)
