"""Every comparison of the games with the model, as `harness check` runs them."""

import re
from typing import NamedTuple

import pytest

from harness.check import select
from harness.check.comparison import Mismatch, Trial, differences
from harness.model.raycaster import rules
from tests.support import ROOT
from tests.support.levels import shared_program

FULLY_COMPARED = ("lib/*.asm", "raycaster/ray.asm", "raycaster/game/*.asm", "raycaster/*/view.asm")
WITH_A_RESULT = re.compile(r"^; out: +(?! |\w+ is kept).*\n(?:;.*\n)*(?:proc|leaf) (\w+)", re.M)


#: These comparisons run in a test of their own, which also looks at what happens in them.
EVENTS_OF_PLAY = {
    "play_generated": {"door", "key", "kill", "won", "lost"},
    "play": {"fireball", "blast", "shotgun"},
    "play_whole": {"won", "lost", "The Crossroads", "The Kennels", "The Foundry"},
}


@pytest.mark.parametrize(
    "comparison",
    [each for each in select() if each.game == "voxel" or each.name not in EVENTS_OF_PLAY],
    ids=str,
)
def test_the_game_agrees_with_the_model(comparison):
    trial = comparison.trial(shared_program(comparison.game), effort=0.3)
    comparison.body(trial)
    assert trial.cases > 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("comparison", select(), ids=str)
def test_the_game_agrees_with_the_model_at_length(comparison):
    comparison.body(comparison.trial(seed=1, effort=10))


def test_no_routine_of_the_rules_or_the_geometry_is_left_out():
    sources = [path for pattern in FULLY_COMPARED for path in (ROOT / "asm").glob(pattern)]
    sources.remove(ROOT / "asm/lib/palette_fit.asm")  # only the PC uses it
    routines = {name for path in sources for name in WITH_A_RESULT.findall(path.read_text("utf-8"))}
    assert {"lut_mul", "cast_ray", "find_target", "wall_height"} <= routines
    assert routines <= {comparison.name for comparison in select(["baremetal"])}


@pytest.mark.parametrize("name", EVENTS_OF_PLAY)
def test_random_play_agrees_and_gets_far_enough_to_matter(monkeypatch, name):
    seen, tick = set(), rules.tick

    def watched(world, controls):
        tick(world, controls)
        events = {
            "door": any(door.open for door in world.doors.values()),
            "key": world.keys_held,
            "kill": world.enemies_dead,
            "fireball": any(missile.type for missile in world.missiles),
            "blast": world.blast_timer,
            "shotgun": world.reload_timer,
            "won": world.won,
            "lost": world.lost,
        }
        seen.update([world.level.title], filter(events.get, events))

    monkeypatch.setattr(rules, "tick", watched)
    (comparison,) = select([f"baremetal:{name}"])
    program = shared_program(strict=name == "play_whole")
    comparison.body(comparison.trial(program, effort=1 if name == "play_generated" else 0.5))
    assert EVENTS_OF_PLAY[name] <= seen


class Point(NamedTuple):
    x: int
    y: int


@pytest.mark.parametrize(
    ("actual", "expected", "found"),
    [
        (1, 1, []),
        ([1, 2], (1, 2), []),
        (1, 2, [("result", 1, 2)]),
        ((1, 2), Point(1, 3), [("y", 2, 3)]),
        ({"a": [{"x": 1}, {"x": 2}]}, {"a": [{"x": 1}, {"x": 5}]}, [("a[1].x", 2, 5)]),
        ({"map": b"abc"}, {"map": b"abd"}, [("map[2]", 99, 100)]),
        ([1], [1, 2], [("length of result", 1, 2)]),
        ({"a": 1}, {"b": 1}, [("b", None, 1), ("a", 1, None)]),
    ],
)
def test_differences_are_named(actual, expected, found):
    assert list(differences(actual, expected)) == found


def test_a_mismatch_gives_the_tick_the_variable_and_the_inputs():
    trial = Trial(None, None)
    trial.setting["level"] = "###\n#>#"
    with pytest.raises(Mismatch) as caught:
        trial.expect({"player_x": 5}, {"player_x": 6}, tick=70, key="w")
    assert str(caught.value).splitlines() == [
        "differs from the model at tick 70:",
        "  player_x is 5; the model has 6",
        "given",
        "  key = 'w'",
        "  level:",
        "    ###",
        "    #>#",
    ]
