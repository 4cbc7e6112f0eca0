"""The border, the HUD and the screens."""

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


def test_the_angle_gives_way_where_the_rest_then_fit(stage):
    view = stage((53, 25)).play().set(keys_held=10, keys_total=12)
    assert hud(view)[6:] == "  POS:15,15  HP:100  KEYS:10/12  KILLS:0/2"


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


def test_the_start_screen_lists_every_key(stage, look):
    text = stage(look=look).game.screen.text
    for keys, action in {
        "W S Up Down": "walk",
        "A D Mouse": "turn",
        "Left Right": "aim",
        "Z C": "strafe",
        "E": "door",
        "Space Click": "fire",
        "F 1 2": "weapon",
        "R": "restart",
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


def test_victory_counts_the_secrets_if_there_are_any(stage):
    view = stage().play().set(victory_flag=1, secrets_found=1, secrets_total=2)
    assert "SECRETS 1/2" in view.game.screen.text


def test_pause_lays_a_note_over_the_scene_and_takes_it_away(stage):
    view = stage().play()
    scene = view.cells[:-1]
    assert "PAUSED" in view.set(paused_flag=1).game.screen.text
    assert view.set(paused_flag=0).cells[:-1] == scene
