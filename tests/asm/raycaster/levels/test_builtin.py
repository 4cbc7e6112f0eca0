"""The built-in levels: what they hold, that each can be won, and that it takes some effort."""

from collections import Counter

import pytest

from harness.model.raycaster import level_file, rules
from harness.model.raycaster.world import World
from tests.support.levels import BUILT_IN, centre, drawn, shared_program
from tests.support.player import PRESS, event, keys_that_win, start_level, tap


def test_the_first_level_is_the_crossroads():
    program = shared_program(strict=True)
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
    program = shared_program()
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


def win(number, size, *arguments):
    """Play a level in strict mode, with the keys that win it in the model. Both must end alike."""
    script, world = keys_that_win(BUILT_IN[number])
    with start_level(number, *arguments, size=size, strict=True) as game:
        frames_before = game["frames_counted"]
        for keys in script:
            game.send(keys)
            game.step(1)
        assert (game["victory_flag"], game["game_over_flag"], game["difficulty"]) == (1, 0, 0)
        assert game["tick_count"] == world.tick_count
        assert game["player_health"] == world.player.health
        assert game["frames_counted"] - frames_before == len(script)  # none was dropped
        game.send(tap("\r"))
        game.step(2)
        assert (game["level_number"], game["victory_flag"]) == ((number + 1) % len(BUILT_IN), 0)


#: For each level, a terminal to play it on. The smallest with a minimap is 34x11.
TERMINALS = [
    ((34, 11), "--look=pixels", "--colors=true"),
    ((34, 11), "--look=blocks", "--colors=256"),
    ((20, 8), "--look=pixels", "--colors=16"),
    ((20, 8), "--look=blocks", "--colors=none"),
    ((20, 8), "--look=blocks", "--colors=16"),
    ((20, 8), "--look=pixels", "--colors=256"),
]


@pytest.mark.parametrize("number", range(len(BUILT_IN)))
def test_a_level_is_won_with_the_keyboard(number):
    win(number, *TERMINALS[number])


@pytest.mark.exhaustive
@pytest.mark.parametrize("look", ["pixels", "blocks"])
@pytest.mark.parametrize("number", range(len(BUILT_IN)))
def test_a_level_is_won_on_a_large_terminal(number, look):
    win(number, (120, 36), "--look", look)


def ticks_to_lose_standing_still(number):
    """In the model, with the trigger held. None if the player still lives after half a minute."""
    world = World(level_file.parse(BUILT_IN[number].read_bytes()))
    while not world.over and world.tick_count < 30 * 60:
        rules.tick(world, rules.Controls(key_shoot=1))
    return world.tick_count if world.lost else None


def test_standing_still_and_firing_loses_every_level_but_the_first():
    ticks = {number: ticks_to_lose_standing_still(number) for number in range(1, len(BUILT_IN))}
    assert all(ticks.values())

    quickest = min(ticks, key=ticks.get)
    with start_level(quickest, size=(20, 8), strict=True) as game:
        game.send(event(" ", PRESS))
        game.step(ticks[quickest] + 1)
        assert (game["game_over_flag"], game["tick_count"]) == (1, ticks[quickest])
        assert "GAME OVER" in game.screen.text
