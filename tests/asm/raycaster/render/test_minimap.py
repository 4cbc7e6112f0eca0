"""The minimap, the status in the bottom border, and the mark of a hit."""

import pytest

from tests.support.levels import type_keys, walled


@pytest.fixture
def level(tmp_path, stage):
    def start(*rows, **settings):
        (tmp_path / "a.level").write_text(walled(*rows))
        view = stage(arguments=[tmp_path / "a.level"], **settings)
        type_keys(view.game, "enter")
        return view

    return start


def corner(view, columns, rows):
    return [line[-columns - 1 : -1] for line in view.game.screen.lines[1 : rows + 1]]


@pytest.mark.parametrize("colours", ["true", "none"])
def test_a_large_minimap_has_a_glyph_for_everything(level, look, colours):
    view = level(".....K+", ">....EL", ".....($", size=(100, 36), look=look, colours=colours)
    assert corner(view, 18, 5) == [
        "██████████████████",
        "██          g ++██",
        "██►         ● GG██",
        "██          r XX██",
        "████████████████  ",
    ]


@pytest.mark.parametrize("colours", ["true", "16", "none"])
def test_a_small_minimap_keeps_its_markers(level, look, colours):
    view = level(">....E..", "...K....", "........", "......Z.", look=look, colours=colours)
    rows = corner(view, 10, 3)
    assert (rows[0][1], rows[0][6], rows[1][4], rows[2][7]) == ("►", "●", "g", "Z")
    assert rows[0][2] == "▀"


def test_only_what_has_been_seen_is_marked_until_it_is_gone(level):
    view = level("E...>...K", "#########", "....E...K")
    game = view.game

    def marks():
        return sorted(glyph for glyph in "".join(corner(view, 11, 3)) if glyph in "●g")

    assert marks() == ["g"]
    view.set(player_angle=180).set(player_angle=90)
    assert marks() == ["g", "●"]
    game.array("sprites", "Sprite")[0].type = game["SPRITE_CORPSE"]
    view.set()
    assert marks() == ["g"]
    type_keys(game, "p r")
    view.set(player_angle=180)
    assert marks() == ["g", "●"]


def test_a_secret_room_is_off_the_map_until_it_is_found(level):
    view = level(">?..+..", size=(100, 36))
    assert corner(view, 18, 2)[1] == "██► ██" + " " * 12
    view.cell(2, 1, 1, "door_state")
    assert corner(view.set(), 18, 2)[1] == "██►       ++    ██"


@pytest.mark.parametrize(
    ("x", "y", "angle", "column", "row", "arrow"),
    [
        (15, 15, 44, 8, 4, "►"),
        (1, 30, 45, 1, 7, "▼"),
        (30, 1, 180, 14, 0, "◄"),
        (9, 23, 314, 8, 4, "▲"),
        (9, 23, 315, 8, 4, "►"),
    ],
)
def test_it_follows_the_player_and_stops_at_the_edges(stage, x, y, angle, column, row, arrow):
    view = stage().play().set(minimap_hidden=0).stand(x + 0.5, y + 0.5, angle)
    assert corner(view, 16, 8)[row][column] == arrow
    assert arrow not in view.set(minimap_hidden=1).game.screen.text


def test_at_any_size_it_ends_above_the_horizon_and_right_of_the_middle(stage, look):
    view = stage(look=look).play().stand(16.5, 16.5, 0)
    for size in (34, 11), (53, 25), (80, 24), (98, 35), (99, 70), (160, 50):
        view.game.resize(*size)
        bare = view.set(minimap_hidden=1).cells[:-1]
        mapped = view.set(minimap_hidden=0).cells[:-1]
        assert "►" in view.game.screen.text
        for y, (before, after) in enumerate(zip(bare, mapped, strict=True)):
            left = size[0] // 2 if y < view.game["view_rows"] // 2 else size[0]
            assert before[:left] == after[:left], size


def test_the_bottom_border_shows_the_notice_the_keys_and_the_shells(level):
    view = level(">.$")

    def border():
        return view.game.screen.lines[-2].replace("─", "").split()

    assert border() == ["╰", "Find", "the", "exit,", "and", "press", "E.", "╯"]
    view.set(notice_timer=0, key_colours=0b101, has_shotgun=1, weapon=1, shells=7)
    assert border() == ["╰", "GOLD", "BLUE", "SHOTGUN", "shells:07", "╯"]


def test_the_boss_has_a_bar_of_health_once_it_is_awake(level):
    view = level(">..Z").set(notice_timer=0)
    assert "BOSS" not in view.game.screen.text
    view.game.array("sprites", "Sprite")[0].update({"state": 1, "health": 601})
    assert " BOSS ■■■■■■─" in view.set().game.screen.lines[-2]


@pytest.mark.parametrize(
    ("dx", "dy", "side"), [(1, 0, (0, -1)), (-1, 0, (0, 1)), (0, 1, (1, 0)), (0, -1, (-1, 0))]
)
def test_a_hit_is_marked_on_the_side_that_it_came_from(stage, look, dx, dy, side):
    view = stage(look=look).play().stand(16, 16, 0)
    calm = view.pixels
    view.set(hurt_mark_timer=9, hurt_x=(16 + dx) * 256, hurt_y=(16 + dy) * 256)
    xs, ys = zip(*view.changes(calm), strict=True)
    middle = sum(xs) / len(xs) / view.width, sum(ys) / len(ys) / view.height
    assert tuple(round(3 * (part - 0.5)) for part in middle) == side
    assert view.set(hurt_mark_timer=0).pixels == calm
