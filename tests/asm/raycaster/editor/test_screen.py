"""What the editor shows."""

import re

import pytest

from tests.support.levels import BUILT_IN, ROOM, status, type_keys


def test_all_of_it_fits_in_80_by_24(edit):
    game = edit("right k", strict=True)
    lines, text = game.screen.lines, game.screen.text
    assert re.fullmatch(r" BAREMETAL editor │ A room │ room\.level +unsaved ?", lines[0])
    assert lines[2].startswith("▓▓· @→o╖· · ▓▓  ")
    assert "►o╖ K gold key" in text
    for words in [
        *("move", "paint", "brush", "pen", "room", "fill", "undo", "redo", "title"),
        *("play", "save as", "Q quit", "Arrows move", "W paints wood"),
    ]:
        assert words in lines[-2] + lines[-1]
    for words in "! red light", ">v<^ start", "X erase", "G go to error", "Right click":
        assert words in text
    assert re.findall(r" (?:cell|keys|enemies|sprites|lights) +(\d\S*)", text) == [
        *("3,1", "1", "1", "2/192", "0/60")
    ]


def test_the_cursor_and_the_fault_stand_out(edit):
    screen = edit("up . down*2").screen
    fault, cursor, floor = screen.cell(4, 1), screen.cell(4, 3), screen.cell(6, 3)
    assert len({fault, cursor, floor}) == 3


def test_with_no_colour_they_have_glyphs_of_their_own(edit):
    lines = edit("up . down*2", "--colors", "none").screen.lines
    assert (lines[1][4:6], lines[3][4:6]) == ("??", "►◄")


@pytest.mark.parametrize("size", [(20, 8), (41, 9), (80, 24), (81, 36), (200, 60)])
def test_the_cursor_is_always_in_sight(edit, path, size):
    path.write_bytes(BUILT_IN[0].read_bytes())
    game = edit("", "--colors", "none", size=size)
    for arrow in b"CBDA":
        for _ in range(4):
            game.send(b"\x1b[%c" % arrow * 8)
            game.step(2)
            assert game.screen.text.count("►◄") == 1


def test_a_resize_redraws_and_rest_sends_nothing(edit):
    game = edit("^")
    game.resize(120, 40)
    game.step(3)
    assert game.screen.text == edit("^", size=(120, 40)).screen.text
    assert "►@↑ >v<^" in game.screen.text
    sent = game.output
    game.step(10)
    assert game.output == sent


def test_a_notice_lasts_until_the_next_key(edit):
    game = edit("u wait*20")
    assert status(game) == "Nothing to undo."
    type_keys(game, "left")
    assert status(game).startswith("Ready")


def test_a_file_name_and_a_title_stay_text(edit, tmp_path):
    file = tmp_path / "a\x01\x1b[2J.level"
    file.write_text(ROOM.replace("A room", "地下\x08"), encoding="utf-8")
    assert "│ 地下? │ a??[2J.level" in edit(file=file).screen.lines[0]
