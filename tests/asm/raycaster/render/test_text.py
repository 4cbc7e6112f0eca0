"""The border, the HUD, the minimap and the screens."""

import re

import pytest


def hud(view):
    return view.game.screen.lines[-1].rstrip()


def test_the_hud_follows_its_figures(stage):
    view = stage().play().stand(3.5, 27.9, 5)
    view.set(player_health=40, keys_held=9, keys_total=12, enemies_dead=0, enemies_total=52)
    figures = r"FPS:\d\d  POS:03,27  ANG:005  HP:040  KEYS:{}/12  KILLS:0/52"
    assert re.fullmatch(figures.format(9) + " +■{4}·{6}", hud(view))
    view.set(keys_held=10)
    assert re.fullmatch(figures.format(10) + " +■{4}·{6}", hud(view))
    assert hud(view.set(player_health=9999)).endswith(" " + "■" * 10)
    view.set(player_health=-10, game_over_flag=1)
    assert hud(view).endswith("HP:000  KEYS:10/12  KILLS:0/52  GAME OVER")


def test_the_health_bar_gives_way_on_a_narrow_screen(stage):
    assert hud(stage((60, 24)).play()).endswith("KILLS:0/2")


@pytest.mark.parametrize(
    ("title", "border"),
    [
        ("", "╭──────────────────╮"),
        ("Den", "╭─ Den ────────────╮"),
        ("A title that is far too long", "╭─ A title that i ─╮"),
    ],
)
def test_the_title_is_in_the_top_border(stage, title, border):
    view = stage((20, 8)).play().set(level_title=title, picture_is_new=1)
    assert view.game.screen.lines[0] == border
    assert view.game.screen.lines[-2] == "╰──────────────────╯"


def test_a_wide_title_leaves_the_corner(stage):
    for title in ("迷" * 20, "x" + "迷" * 20):
        view = stage((20, 8)).play().set(level_title=title, picture_is_new=1)
        assert view.cells[0][-1].glyph == "╮"


@pytest.mark.parametrize(
    ("x", "y", "angle", "left", "top", "arrow"),
    [(15, 15, 44, 7, 7, ">"), (1, 30, 45, 0, 16, "v"), (30, 1, 180, 16, 0, "<")]
    + [(9, 23, angle, 1, 15, arrow) for angle, arrow in ((314, "^"), (315, ">"))],
)
def test_the_minimap_follows_the_player_and_stops_at_the_edges(
    stage, x, y, angle, left, top, arrow
):
    view = stage()
    view.game.press("enter")
    view.cell(20, 14, 1, "door_state")
    view.set().stand(x + 0.5, y + 0.5, angle)
    cells = [".####+"[cell] for cell in view.game["world_map"]]
    cells[14 * 32 + 20] = "."
    cells[y * 32 + x] = arrow
    window = ["".join(cells[(top + row) * 32 + left :][:16]) for row in range(16)]
    assert [line[-17:-1] for line in view.game.screen.lines[1:17]] == window
    assert "#" not in view.set(minimap_hidden=1).game.screen.text


@pytest.mark.parametrize(("left", "top"), [(0, 0), (9, 4), (18, 27)])
def test_a_small_level_shows_whole_in_the_corner_wherever_it_was_drawn(stage, look, left, top):
    view = stage(look=look).play()
    room = [int(not (0 < x - left < 13 and 0 < y - top < 4)) for y in range(32) for x in range(32)]
    bare = view.set(world_map=room).stand(left + 1.5, top + 1.5, 0).cells
    mapped = view.set(minimap_hidden=0).cells
    covered = {(x, y) for y in range(24) for x in range(80) if bare[y][x] != mapped[y][x]}
    rows = {"blocks": 5, "pixels": 3}[look]
    assert covered == {(65 + x, 1 + y) for x in range(14) for y in range(rows)}


def test_the_minimap_leaves_out_stone_that_touches_no_floor(stage):
    view = stage().play()
    floor = {(x, 1) for x in range(1, 6)} | {(1, y) for y in range(1, 4)}
    view.set(world_map=[int((x, y) not in floor) for y in range(32) for x in range(32)])
    lines = view.stand(1.5, 1.5, 0).set(minimap_hidden=0).game.screen.lines
    assert [line[-8:-1].count("#") for line in lines[1:7]] == [7, 2, 6, 2, 3, 0]


@pytest.mark.parametrize("y", [1.5, 2.5, 16.5, 29.5, 30.5])
def test_a_turn_leaves_the_minimap_as_if_drawn_afresh(stage, look, y):
    view = stage(look=look).play().set(minimap_hidden=0).stand(16.5, y, 0)
    for angle in (90, 180, 270, 0):
        turned = view.set(player_angle=angle).cells[:17]
        assert view.set(minimap_hidden=1).set(minimap_hidden=0).cells[:17] == turned


def test_the_pixel_minimap_shows_the_player_and_the_heading(stage):
    view = stage(look="pixels").play().set(minimap_hidden=0).stand(16.5, 16.5, 0)
    colours = [{cell.ink, cell.paper} for cell in view.cells[5][-17:-1]]
    assert (0xFF, 0xFF, 0x5F) in colours[8]
    assert (0xD7, 0x5F, 0x00) in colours[9]


def test_the_start_screen_lists_every_key(stage, look):
    text = stage(look=look).game.screen.text
    for keys, action in {
        "W S Up Down": "walk",
        "A D": "turn",
        "Left Right": "aim",
        "Z C": "strafe",
        "E": "door",
        "Space": "fire",
        "P": "pause",
        "M": "minimap",
        "V": "look",
        "Q": "quit",
    }.items():
        assert re.search(f" {keys} +{action} ", text)
    assert "PRESS ANY KEY TO START" in text


@pytest.mark.parametrize("size", [(24, 8), (40, 12), (73, 30), (100, 19)])
def test_a_small_start_screen_keeps_its_name_and_prompt(stage, size):
    text = stage(size).game.screen.text
    assert "BAREMETAL" in text
    assert "PRESS ANY KEY TO START" in text


def test_game_over_is_black_letters_on_red(stage):
    view = stage().play().set(game_over_flag=1)
    inside = [row[1:-1] for row in view.cells[1:-2]]
    assert {cell.paper[1:] for row in inside for cell in row} == {(0, 0)}
    rows = ["".join(" " if cell.paper[0] else "#" for cell in row) for row in inside]
    assert [row[3:18] for row in rows if "#" in row] == [
        " ######  ##### ",
        "##      ##   ##",
        "##  ### #######",
        "##   ## ##   ##",
        " #####  ##   ##",
    ]
    assert "[ PRESS R TO TRY AGAIN ]" in view.game.screen.text
    assert "[ PRESS Q TO QUIT ]" in view.game.screen.text


@pytest.mark.parametrize(("last", "prompt"), [(0, "FOR THE NEXT LEVEL"), (1, "TO PLAY AGAIN")])
def test_victory_gives_the_time_and_the_way_on(stage, last, prompt):
    view = (
        stage().play().set(victory_flag=1, tick_count=(2 * 60 + 5) * 60 + 59, last_level_flag=last)
    )
    assert "TIME 02:05" in view.game.screen.text
    assert f"[ PRESS ENTER {prompt} ]" in view.game.screen.text


def test_pause_lays_a_note_over_the_scene_and_takes_it_away(stage):
    view = stage().play()
    scene = view.cells[:-1]
    assert "PAUSED" in view.set(paused_flag=1).game.screen.text
    assert view.set(paused_flag=0).cells[:-1] == scene
