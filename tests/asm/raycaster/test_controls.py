"""How the controls feel, tick by tick, on the harness's virtual clock."""

import pytest

import harness

STEP = 16  # Q8 cells a tick
RIM = b"\1" * 32
FIELD = RIM + (b"\1" + bytes(30) + b"\1") * 30 + RIM
UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")


class Player:
    """Types into a game, and keeps what each tick did."""

    def __init__(self, game):
        self.game = game

    def tick(self, keys=""):
        """One tick: (how far east, how far south, degrees turned)."""
        names = ("player_x", "player_y", "player_angle")
        before = [self.game[name] for name in names]
        self.game.send(keys.encode())
        self.game.step(1)
        east, south, turn = (self.game[name] - was for name, was in zip(names, before, strict=True))
        return east, south, (turn + 180) % 360 - 180

    def play(self, *script):
        return [self.tick(keys) for keys in script]

    def walks(self, *script):
        return [(east, south) != (0, 0) for east, south, _ in self.play(*script)]

    def turns(self, *script):
        return [turn for _, _, turn in self.play(*script)]


def rest(ticks):
    return [""] * ticks


def repeats(key, count, every=2):
    return [key, *rest(every - 1)] * count


def kitty(key, action):
    return f"\x1b[{ord(key)};1:{action}u" if len(key) == 1 else f"\x1b[1;1:{action}{key[-1]}"


def press(key):
    return kitty(key, 1)


def release(key):
    return kitty(key, 3)


@pytest.fixture
def game(raycaster):
    return raycaster()


@pytest.fixture
def player(game):
    """In the middle of an empty field, facing east."""
    game["world_map"], game["obstacle_map"], game["sprite_count"] = FIELD, bytes(len(FIELD)), 0
    player = Player(game)
    player.play("\r", "")
    return player


@pytest.mark.parametrize(
    ("keys", "step"),
    [
        (["w", "W", UP, "\x1bOA"], (STEP, 0)),
        (["s", "S", DOWN], (-STEP, 0)),
        (["z", ","], (0, -STEP)),
        (["c", "."], (0, STEP)),
    ],
)
def test_a_tap_is_a_small_step_that_begins_at_once(player, keys, step):
    for key in keys:
        assert player.play(key, *rest(11)) == [(*step, 0)] * 5 + [(0, 0, 0)] * 7


@pytest.mark.parametrize("every", [1, 2, 3, 5])
def test_repeats_walk_at_full_speed_and_stop_within_a_fifth_of_a_second(player, every):
    assert set(player.play(*repeats("w", 8, every), "w")) == {(STEP, 0, 0)}
    assert player.walks(*rest(12)) == [True] * 8 + [False] * 4


@pytest.mark.parametrize("other", ["d", LEFT, " ", "f"])
def test_a_repeating_walk_goes_on_through_turns_and_shots(player, other):
    player.play(*repeats("w", 4))
    assert all(player.walks(other, *rest(35), *repeats(other, 4), other))
    assert player.walks(*rest(42)) == [True] * 39 + [False] * 3


def test_s_stops_a_carried_walk_at_once(player):
    player.play(*repeats("w", 4), " ", *rest(3))
    assert player.play("s", *rest(9)) == [(-STEP, 0, 0)] * 5 + [(0, 0, 0)] * 5


def test_pressing_w_again_does_not_cut_a_carried_walk_short(player):
    player.play(*repeats("w", 4), " ", *rest(12))
    assert all(player.walks("w", *rest(20)))


def test_a_tap_or_a_finished_walk_is_not_carried(player):
    assert sum(player.walks("w", "d", *rest(20))) == 5
    player.play(*repeats("w", 4), *rest(12))
    assert not any(player.walks("d", *rest(3)))


def test_each_typed_turn_is_five_degrees_and_one_a_tick_at_most(player):
    assert player.turns("d", "", "A", "ddd", "da", "ad", "") == [5, 0, -5, 5, -5, 5, 0]


def test_the_last_key_of_an_axis_wins_and_axes_combine(player):
    assert player.tick("ws") == (-STEP, 0, 0)
    assert player.tick("sw") == (STEP, 0, 0)
    east, south, turn = player.tick("wd")
    assert east > south > 0 and turn == 5
    assert [player.game[name] for name in ("key_up", "key_left", "key_right")] == [1, 0, 1]


def test_aim_is_a_degree_a_tap_and_faster_when_it_repeats(player):
    assert player.turns(RIGHT, *rest(10), LEFT, *rest(10)) == [1, *[0] * 10, -1, *[0] * 10]
    assert player.turns(*repeats(RIGHT, 8))[::2] == [1] * 5 + [2] * 3


def test_a_held_key_walks_from_its_press_to_its_release(player):
    script = [press("w"), *rest(20), kitty("w", 2), *rest(8), release("w"), *rest(2)]
    assert player.walks(*script) == [True] * 30 + [False] * 3


def test_a_press_shorter_than_a_tick_counts(player):
    assert player.walks(press("w") + release("w"), "") == [True, False]
    assert player.turns(press("d") + release("d"), "") == [5, 0]


@pytest.mark.parametrize(("key", "degrees"), [("d", 5), ("a", -5), (RIGHT, 1), (LEFT, -1)])
def test_a_real_tap_turns_exactly_once(player, key, degrees):
    assert sum(player.turns(press(key), *rest(6), release(key), *rest(10))) == degrees


@pytest.mark.parametrize(("key", "speed", "steps"), [("d", 150, {2, 3}), (LEFT, -60, {-1})])
def test_a_held_turn_is_smooth(player, key, speed, steps):
    player.play(press(key), *rest(7))
    turns = player.turns(*repeats(kitty(key, 2), 15))
    assert (sum(turns) * 2, set(turns)) == (speed, steps)
    assert player.turns(release(key), "") == [0, 0]


def test_held_keys_walk_turn_and_fire_at_once(player):
    player.play(press("w") + press("d") + press(" "), *rest(8))
    for _ in range(16):
        east, south, turn = player.tick()
        assert (east or south) and turn and player.game["gun_fire_timer"]
    assert player.walks(release("w"), "") == [False, False]


def test_an_opposite_key_wins_only_while_it_is_down(player):
    script = [press("w"), press("s"), "", release("s"), release("w")]
    assert [east for east, _, _ in player.play(*script)] == [STEP, -STEP, -STEP, STEP, 0]


def test_pause_holds_the_world_and_sends_nothing_more(player):
    player.play("p", "")
    ticks, sent = player.game["tick_count"], len(player.game.output)
    assert set(player.play("w", "d", " ", "e", *rest(10))) == {(0, 0, 0)}
    assert (player.game["tick_count"], len(player.game.output)) == (ticks, sent)
    assert "P to play on" in player.game.screen.text
    assert player.turns("p", "d") == [0, 5]


def test_m_hides_the_minimap_and_v_switches_the_look(player):
    game = player.game
    for hidden in (True, False):
        player.tick("m")
        assert ("►" not in game.screen.text) == hidden
    for height in (24, 48):
        player.tick("v")
        assert game["canvas_height"] == height


def test_the_key_that_starts_the_game_does_nothing_else(game):
    player = Player(game)
    player.play("\x1bOQ", "\x1b[I", "\x18")
    assert "PRESS ANY KEY" in game.screen.text
    assert set(player.play("w", *rest(6))) == {(0, 0, 0)}
    assert "HP:100" in game.screen.text


def test_q_quits_from_the_start_screen(game):
    game.press("q")
    game.step(20)
    assert game.status == 0


def test_r_tries_again_at_once_after_a_death(player):
    game = player.game
    game["player_health"], game["game_over_flag"] = 0, 1
    player.play("\r", "p", "e")
    assert (game["game_over_flag"], game["paused_flag"]) == (1, 0)
    player.tick("r")
    assert (game["game_over_flag"], game["player_health"]) == (0, 100)


def test_enter_goes_on_only_after_a_victory(player):
    game = player.game
    first = game.string("level_title")
    player.tick("\r")
    game["keys_held"], game["enemies_dead"] = game["keys_total"], game["enemies_total"]
    player.play("", " ", "w")
    assert (game["victory_flag"], game.string("level_title")) == (1, first)
    player.tick("\r")
    assert (game["victory_flag"], game["keys_held"]) == (0, 0)
    assert game.string("level_title") != first


@pytest.mark.parametrize("way_back", [["q"], ["\x03"], ["\x1b", *rest(7)], [*["w"] * 30, "\r"]])
def test_trying_a_level_leads_back_to_the_editor(tmp_path, way_back):
    (tmp_path / "test.level").write_text("#####\n#>.K#\n#####\n")
    with harness.start(args=["--edit", tmp_path / "test.level"]) as game:
        player = Player(game)
        player.play("", "p", "")
        assert "HP:100" in game.screen.text
        player.play(*way_back, "")
        assert "editor" in game.screen.text and "HP:100" not in game.screen.text
        game.press("q")
        game.step(20)
        assert game.status == 0
