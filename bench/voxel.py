"""VOXEL's speed: instructions in a frame, and frames a second in QEMU and in the harness."""

import itertools
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import harness
from bench.common import Row
from harness.check.voxel import set_player, set_world
from harness.model.voxel.player import TURN_SPEED, Player
from harness.model.voxel.world import SIZE, Block, World
from tests.support.qemu import KERNEL, RAYCASTER_KERNEL, Pc

ORIGINAL_INSTRUCTIONS = 196_000_000
ORIGINAL_FPS = 0.47
TURN_TICKS = 315  # for one full turn
TICKS_APART = 5  # between counted frames; frames further apart reuse less light, and so cost more
QEMU_SECONDS = 5


def town(glazed: bool = False) -> World:
    """The flat world, full of towers with windows, and bridges between them."""
    world = World()
    for x, y, z in itertools.product(range(SIZE), range(16, 30), range(SIZE)):
        (lot_x, u), (lot_z, v) = divmod(x, 8), divmod(z, 8)
        tower = 2 <= u <= 5 and 2 <= v <= 5 and y < 20 + (5 * lot_x + 3 * lot_z) % 10
        window = y % 3 == 2 and (u == 3 or v == 3)
        if tower and not window:
            world[x, y, z] = Block.STONE + (lot_x + lot_z) % 4
        elif tower and glazed:
            world[x, y, z] = Block.LAMP if u == v == 3 else Block.GLASS
        elif y == 19 and 4 in (u, v):
            world[x, y, z] = Block.PLANKS
    return world


def turning(world: World | None) -> list[int]:
    """The kernel's instructions in each frame of a turn, as far as the copy to the screen."""
    kernel = harness.load(KERNEL)
    kernel.call("voxel_init")
    kernel.call("view_resize")
    kernel.call("start_flat" if world else "start_landscape")
    if world:
        set_world(kernel, world)
        set_player(kernel, Player(world))
    kernel.call("boxes_refresh")

    counts = []
    for tick in range(0, TURN_TICKS, TICKS_APART):
        kernel.struct("game", "Game").yaw = tick * TURN_SPEED
        counts.append(sum(map(kernel.count, ["render_frame", "frame_compose", "frame_narrow"])))
    return counts


def qemu_fps(keys: list[str], kernel: Path = KERNEL, megabytes: int = 4) -> float:
    """While turning, by the host's clock; the game draws 60 at most."""
    with Pc("-kernel", kernel, "-m", megabytes, kernel=kernel) as pc:
        pc.expect("fps")
        for key in keys:
            pc.tap(key)
            pc.ticks(3)
        pc.keys(("right", True))
        pc.ticks(10)
        frames, started = pc["frames_counted"], time.perf_counter()
        time.sleep(QEMU_SECONDS)
        return float(pc["frames_counted"] - frames) / (time.perf_counter() - started)


def harness_fps(keys: str) -> float:
    """The frames that one core can make in a second, turning at 120x40 in true colour."""
    with harness.start("voxel", size=(120, 40), env={"COLORTERM": "truecolor"}) as game:
        game.step(game.press(f"{keys} wait*5 hold-right"))
        frames, started = game["frames_counted"], time.process_time()
        game.step(TURN_TICKS)
        return float(game["frames_counted"] - frames) / (time.process_time() - started)


def measure() -> Iterator[Row]:
    """(label, ours, baseline, target, unit) for each figure."""
    for name, world, baseline, target in [
        ("starting view", World(), ORIGINAL_INSTRUCTIONS, 6_500_000),
        ("landscape", None, None, 25_000_000),
        ("town", town(), None, 25_000_000),
        ("town with glass and lamps", town(glazed=True), None, 25_000_000),
    ]:
        counts = turning(world)
        for which, count in ("mean", sum(counts) // len(counts)), ("worst", max(counts)):
            yield f"voxel, {name}, {which} frame of a turn", count, baseline, target, "instructions"

    if shutil.which("qemu-system-x86_64"):
        yield "voxel in QEMU, starting view", qemu_fps(["ret"]), ORIGINAL_FPS, 58, "fps"
        yield "voxel in QEMU, landscape", qemu_fps(["ret", "g"]), None, 30, "fps"
        yield "raycaster in QEMU", qemu_fps(["ret"], RAYCASTER_KERNEL, 16), None, 58, "fps"
    yield "voxel in the harness at 120x40, starting view", harness_fps("enter"), None, 60, "fps"
    yield "voxel in the harness at 120x40, landscape", harness_fps("enter g"), None, 60, "fps"
