"""Painting with the mouse. At 80x24 the map's cell x, y is at column 2x and row y + 1."""

from tests.support.levels import ROOM, TILES, drawn, type_keys

BEFORE = ROOM.splitlines()[2:]


def place_of(game, words):
    row = next(number for number, line in enumerate(game.screen.lines) if words in line)
    return f"{game.screen.lines[row].index(words)},{row}"


def test_a_click_paints_and_a_right_click_erases_without_changing_the_brush(edit):
    game = edit("wait click@7,2 right-click@8,4 click@10,3")
    assert drawn(game)[1:4] == ["#.>#..#", "#....##", "#... .#"]


def test_a_quick_drag_leaves_no_gap_and_is_one_step(edit):
    game = edit("wait hold-click@0,7 drag@8,7 drag@8,9 release-click mouse@20,12")
    assert drawn(game)[6:] == ["#####", "    #", "    #"]
    type_keys(game, "u")
    assert drawn(game) == BEFORE


def test_a_click_in_the_panel_picks_each_brush(edit):
    game = edit()
    for words, tile in (
        ("W wood", "W"),
        ("K gold", "K"),
        ("( red", "("),
        (">v<^", ">"),
        ("X e", " "),
    ):
        type_keys(game, f"click@{place_of(game, words)}")
        assert (TILES[game["editor_brush"]], drawn(game)) == (tile, BEFORE)


def test_a_room_follows_the_pointer_until_a_click(edit):
    game = edit("down*5 r mouse@20,12 mouse@8,9 click mouse@30,15")
    assert drawn(game)[6:] == ["  ###", "  #.#", "  ###"]


def test_the_map_scrolls_by_the_wheel_but_not_under_a_click(edit):
    game = edit("wait click@0,20 click@2,20")
    assert drawn(game)[19:] == ["##"]
    type_keys(game, "wheel-down wheel-down click@0,20")
    assert len(drawn(game)) == 26


def test_the_mouse_does_nothing_while_a_question_is_open(edit):
    assert drawn(edit("t click@7,2 wheel-down")) == BEFORE
