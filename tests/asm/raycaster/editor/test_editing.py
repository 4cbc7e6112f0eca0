"""What the editor's keys do to the level."""

import random

import pytest

import harness
from harness.console import keys as script
from tests.support.levels import ROOM, TILES, drawn, parse, status, title, type_keys

BEFORE = ROOM.splitlines()[2:]
ESCAPE = "esc wait*8"  # a lone Esc counts only once nothing follows it


def test_each_tile_is_placed_by_its_character(edit):
    keys = " right ".join(f"'{tile}'" for tile in ".#bMw+dl)]$?oIk([EjCzhA/*!x#")
    assert drawn(edit(f"down*5 {keys}"))[6] == "  .#BMW++L)]$?OIK([EJCZHA/*! #"


@pytest.mark.parametrize("start", ">v<^")
def test_a_new_start_takes_the_place_of_the_old(edit, start):
    assert drawn(edit(f"down '{start}'"))[1:3] == ["#.....#", f"#.{start}...#"]


def test_space_paints_with_the_brush_and_tab_goes_round_the_brushes(edit):
    game = edit("right space tab right space shift-tab*3 right space backspace tab down space")
    assert drawn(game)[1:3] == ["#.>#B #", "#.....#"]
    assert TILES[game["editor_brush"]] == "."


def test_the_cursor_stops_at_the_edges(edit):
    assert edit("left*3 up*2")["editor_cursor"] == 0
    game = edit()
    game.send(b"\x1b[C\x1b[B" * 40)
    game.step(2)
    assert game["editor_cursor"] == 1023


@pytest.mark.parametrize("lift", ["enter", ESCAPE])
def test_the_pen_draws_one_stroke(edit, lift):
    game = edit(f"down enter right w right {lift} right")
    assert drawn(game)[2] == "#.#WW.#"
    type_keys(game, "u")
    assert drawn(game) == BEFORE


@pytest.mark.parametrize("drag", ["r right*4 down*4 left up", "right*3 down*3 r left*3 up*3"])
def test_a_room_follows_the_cursor_and_keeps_what_is_inside(edit, drag):
    game = edit(f"down*2 right {drag} b enter")
    assert drawn(game)[3:] == ["#..BBBB", "###B##B", "   B..B", "   BBBB"]


def test_a_room_of_floor_is_filled_and_escape_takes_it_back(edit):
    game = edit("down*2 r . right*2 down*2")
    assert drawn(game)[3:] == ["#.....#", "##...##", "  ..."]
    type_keys(game, ESCAPE)
    assert drawn(game) == BEFORE


def test_fill_takes_the_like_cells_that_are_joined(edit):
    assert drawn(edit("right m down m down m right*2 o up f"))[1:4] == [
        "#.>MOO#",
        "#..MOO#",
        "#..MEO#",
    ]


def test_the_map_moves_but_not_off_the_edge(edit):
    game = edit("shift-right*2 shift-down shift-left")
    assert drawn(game) == ["", *(" " + row for row in BEFORE)]
    assert game["editor_cursor"] == 2 * 32 + 3
    type_keys(game, "shift-up*2")
    assert drawn(game) == [" " + row for row in BEFORE]
    assert status(game) == "The map is at the edge already."


def test_undo_and_redo(edit):
    game = edit("right k k right o")
    for keys, row, notice in [
        ("u", "#.>K..#", "Ready"),
        ("u u", "#.>...#", "Nothing to undo"),
        ("y y", "#.>KO.#", "Ready"),
        ("u i y", "#.>KI.#", "Nothing to redo"),
    ]:
        type_keys(game, keys)
        assert drawn(game)[1] == row
        assert status(game).startswith(notice)


def test_the_history_keeps_its_newest_steps():
    program = harness.load("baremetal")
    for step in range(1, 1100):
        program.write("level", str(step))
        program.call("history_commit")
    while program.call("history_move", edi=-1).eax:
        pass
    assert title(program) == str(1099 - 1023)


def test_the_title_is_typed_and_undone_as_one_step(edit):
    game = edit("t backspace*9 space 'Quiet: 5% '")
    assert status(game) == "Title: Quiet: 5% _   Tab: author"
    type_keys(game, "up enter")
    assert (title(game), drawn(game)) == ("Quiet: 5%", BEFORE)
    type_keys(game, f"u t x {ESCAPE}")
    assert title(game) == "A room"


def test_a_long_title_stops_at_the_limit_and_loses_whole_characters(edit, path):
    path.write_text(ROOM.replace("A room", "é" * 124), encoding="utf-8")
    game = edit("t 'abc'")
    assert title(game) == "é" * 124 + "ab"
    assert status(game).endswith(" " + "é" * 23 + "ab_   Tab: author")
    type_keys(game, "backspace*3")
    assert title(game) == "é" * 123


def test_keys_of_the_kitty_protocol_act_once(edit):
    game = edit("hold-right release-right hold-k release-k ctrl-b")
    assert drawn(game)[1] == "#.>K..#"


@pytest.mark.parametrize("back", ["q", "ctrl-c", ESCAPE])
def test_trying_a_level_and_coming_back(edit, path, back):
    game = edit("right*2 k p w*25")
    assert (game["keys_held"], game["keys_total"]) == (1, 1)
    assert "HP:" in game.screen.text
    type_keys(game, back)
    assert drawn(game)[1] == "#.>.K.#"
    assert "unsaved" in game.screen.lines[0]
    type_keys(game, "u")
    assert drawn(game) == BEFORE
    assert path.read_text() == ROOM


@pytest.mark.parametrize("ending", ["victory_flag", "game_over_flag"])
def test_the_end_of_a_trial_leads_back_to_the_editor(edit, ending):
    game = edit("p")
    game[ending] = 1
    game.step(1)
    assert "[ PRESS Q TO GO ON EDITING ]" in game.screen.text
    type_keys(game, "q")
    assert drawn(game) == BEFORE


def test_a_level_that_cannot_be_played_is_not_tried(edit):
    game = edit("up . down*2 p")
    assert status(game).startswith("Cannot be played: a hole in the rim")
    assert game["editor_cursor"] == 2


def test_what_keeps_a_level_from_being_won(edit):
    game = edit("right*3 k left o down right o left*3 g")
    assert status(game) == "Cannot be won: a key cannot be reached"
    assert game["editor_cursor"] == 32 + 5


def test_random_keys_leave_a_draft_that_saves_as_it_stands(edit, path):
    keys = [*"rfuyg#b+oke*>x.$?(z", "enter", "space", "tab", "shift-right", "shift-down"]
    keys += ["up", "down", "left", "right"] * 4
    keys += [
        "click@3,2",
        "hold-click@0,6",
        "drag@28,1",
        "release-click",
        "right-click",
        "wheel-down",
    ]
    chance, program = random.Random(3), harness.load("baremetal")
    game = edit(size=(30, 10), strict=True)
    for _ in range(4):
        game.send(b"".join(script.parse(" ".join(chance.choices(keys, k=40)))))
        type_keys(game, "s")
        assert parse(program, path.read_bytes()) is None
        assert "\n".join(drawn(program)) == "\n".join(drawn(game)).lstrip("\n")
