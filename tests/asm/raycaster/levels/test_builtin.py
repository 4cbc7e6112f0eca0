"""The built-in levels: what they hold, that each can be won, and that it takes some effort."""

from collections import Counter

import pytest

import harness
from harness.model.raycaster import level_file
from tests.support.levels import BUILT_IN, centre, drawn
from tests.support.player import keys_that_win, start_level, tap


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
    for path in [*BUILT_IN, BUILT_IN[0]]:
        name, _, *rows = path.read_text().splitlines()
        assert (program.string("level_title"), drawn(program)) == (name, rows)
        assert program["last_level_flag"] == (path == BUILT_IN[-1])
        assert program.call("level_check").eax == program.call("level_check_goal").eax == 0
        program.call("next_level")


def test_each_level_brings_in_something_new():
    known, news = set(" .#BMW>v<^"), []
    for path in BUILT_IN:
        tiles = set(level_file.parse(path.read_bytes()).tiles)
        news.append("".join(sorted(tiles - known)))
        known |= tiles
    assert news == ["!*+EIKO", "$()?HJ", "/A[]", "C", "L", "Z"]


def win(number, **settings):
    """Play a level with the keys that win it in the model. Both must end alike."""
    script, world = keys_that_win(BUILT_IN[number])
    with start_level(number, **settings) as game:
        for keys in script:
            game.send(keys)
            game.step(1)
        assert (game["victory_flag"], game["game_over_flag"], game["difficulty"]) == (1, 0, 0)
        assert game["tick_count"] == world.tick_count
        assert game["player_health"] == world.player.health
        game.send(tap("\r"))
        game.step(2)
        assert (game["level_number"], game["victory_flag"]) == ((number + 1) % len(BUILT_IN), 0)


@pytest.mark.parametrize("number", range(len(BUILT_IN)))
def test_a_level_is_won_with_the_keyboard(number):
    win(number, frames_drawn=False, strict=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("number", range(len(BUILT_IN)))
def test_a_level_is_won_in_strict_mode_with_every_frame_drawn(number):
    win(number, strict=True, timeout=3600)


@pytest.mark.parametrize("number", range(1, len(BUILT_IN)))
def test_standing_still_and_firing_loses(number):
    with start_level(number, frames_drawn=False) as game:
        game.press("hold-space")
        for _ in range(30):
            game.step(60)
            if game["game_over_flag"]:
                break
        assert game["game_over_flag"]
