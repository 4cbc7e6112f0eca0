"""What must hold in the model whatever is played."""

import math
import subprocess
import sys
from itertools import combinations
from random import Random

import pytest

from harness.check.raycaster import scenes
from harness.check.raycaster.pilot import RandomPilot
from harness.model.raycaster import level, level_file, rules
from harness.model.raycaster.world import World
from tests.support import ROOT

BUILT_IN = sorted((ROOT / "asm/raycaster/levels").glob("*.level"))


def test_no_body_ever_touches_a_wall_or_another_body():
    random = Random(0)
    for sprites in (4, 12, 30):
        world = World(scenes.random_level(random, sprites))
        pilot = RandomPilot(world, random)
        for _ in range(200):
            rules.tick(world, pilot.controls())
            for one, other in combinations(world.bodies, 2):
                assert math.hypot(one.x - other.x, one.y - other.y) >= 128
            for body in world.bodies:
                for dx, dy in ((48, 0), (-48, 0), (0, 48), (0, -48)):
                    cell = (body.y + dy) // 256 * 32 + (body.x + dx) // 256
                    assert world.is_passable(cell) and cell not in world.obstacles


@pytest.mark.parametrize("path", BUILT_IN, ids=lambda path: path.stem)
def test_a_built_in_level_is_sound_and_survives_being_saved(path):
    parsed = level_file.parse(path.read_bytes())
    level.check_playable(parsed)
    level.check_winnable(parsed)
    assert level_file.parse(level_file.text(parsed).encode()) == parsed


def test_the_model_imports_nothing_from_the_emulator():
    script = """
import importlib, pkgutil, sys, harness
before = set(sys.modules)
import harness.model
for module in pkgutil.walk_packages(harness.model.__path__, "harness.model."):
    importlib.import_module(module.name)
print(*set(sys.modules) - before)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    imported = run.stdout.split()
    assert "harness.model.raycaster.rules" in imported, run.stderr
    for name in imported:
        assert name.startswith("harness.model") or name.split(".")[0] in sys.stdlib_module_names
