"""The start screen's choices, and the ways from a level back to them."""

import re

import pytest

import harness
from tests.support.levels import ROOM, type_keys

ESCAPE = "esc wait*8"


@pytest.fixture
def game(raycaster):
    return raycaster()


def level_line(game):
    return re.search(r"level +(\d.*?) *│", game.screen.text)[1]


def test_one_enter_starts_the_first_level_in_pixels(game):
    type_keys(game, "enter")
    assert "The Crossroads" in game.screen.lines[0]
    assert (game["difficulty"], game["canvas_height"]) == (0, 48)


def test_arrows_digits_and_the_wheel_choose_a_level(game):
    for keys, line in [
        ("up", "1/6 The Crossroads"),
        ("down down", "3/6 The Foundry"),
        ("6 down 7", "6/6 The Throne"),
        ("wheel-up", "5/6 The Keep"),
    ]:
        type_keys(game, keys)
        assert level_line(game) == line
    type_keys(game, "enter")
    assert "The Keep" in game.screen.lines[0]


def test_the_difficulty_stops_at_its_ends_and_lasts_from_level_to_level(game):
    for keys, difficulty in ("left*2", -1), ("right*3", 1):
        type_keys(game, keys)
        assert game["difficulty"] == difficulty
    type_keys(game, "enter")
    game["victory_flag"] = 1
    type_keys(game, "enter")
    assert (game["level_number"], game["difficulty"]) == (1, 1)


def test_r_pauses_and_a_second_r_restarts(game):
    type_keys(game, "enter w*5 r")
    walked = game["player_x"]
    assert "R to restart" in game.screen.text
    type_keys(game, "p r r")
    assert (game["player_x"], game["paused_flag"]) == (15 * 256 + 128, 0) != (walked, 0)


def test_escape_pauses_and_a_second_leads_to_the_menu(game):
    type_keys(game, f"2 enter {ESCAPE}")
    assert "Esc to leave" in game.screen.text
    type_keys(game, ESCAPE)
    assert level_line(game) == "2/6 The Kennels"


def test_several_files_are_played_in_turn(tmp_path):
    files = [tmp_path / f"{name}.level" for name in "ab"]
    for file in files:
        file.write_text(ROOM.replace("A room", f"Room {file.stem}\nby Zoë"), encoding="utf-8")
    with harness.start("baremetal", files) as game:
        game.step(1)
        assert level_line(game) == "1/2 Room a"
        assert game.screen.lines[-1].strip() == "A level by Zoë"
        for name in "aba":
            type_keys(game, "enter")
            assert f" Room {name} " in game.screen.lines[0]
            game["victory_flag"] = 1


def test_the_mouse_turns_fires_and_opens_a_door(tmp_path):
    (tmp_path / "a.level").write_text("#######\n#>+..E#\n#######\n")
    with harness.start("baremetal", [tmp_path / "a.level"]) as game:
        type_keys(game, "wait click@40,12 wait mouse@40,12 mouse@45,12")
        assert (game["player_angle"], game["gun_fire_timer"]) == (9, 0)
        type_keys(game, "mouse@40,12 right-click hold-click wait*20")
        assert (game["player_angle"], game["enemies_dead"]) == (0, 1)


def test_a_paused_game_lets_the_pointer_go(game):
    type_keys(game, "enter mouse@40,12 p mouse@50,12 mouse@60,12 p")
    assert game["player_angle"] == 0
