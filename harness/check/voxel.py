"""Comparisons of VOXEL with its model: rays, shadows, frames, collision and block edits."""

import itertools
import math
import struct
from collections.abc import Iterator
from random import Random

from harness.check.comparison import Comparisons, Trial
from harness.model.voxel import light, picture
from harness.model.voxel.heading import DEGREE, heading
from harness.model.voxel.player import BLOCK, CONTROLS, Player
from harness.model.voxel.state import pack_player, read_art, read_player
from harness.model.voxel.tracer import UNIT, trace
from harness.model.voxel.world import SIZE, Block, Vector, World, Y
from harness.testing.program import Program

VECTOR = struct.Struct("<3i")
FACE = struct.Struct("<5i")
SCENES = ("flat", "landscape", "rubble", "sparse")

comparisons = Comparisons("voxel")


def set_world(program: Program, world: World) -> None:
    program.write("world", world.blocks)
    program.call("world_replaced")
    program.call("boxes_refresh")


def set_player(program: Program, player: Player) -> None:
    program.write("game", pack_player(player, program.read("game"), program.__getitem__))


def get_player(program: Program) -> Player:
    return read_player(program.read, program.__getitem__)


def drawn(program: Program, width: int, height: int) -> picture.Frame:
    """Have the program draw a frame of play on a canvas of this size."""
    stride = math.ceil(width / 4) * 8  # two bytes to a pixel, padded to whole quadwords
    program["canvas_width"], program["canvas_height"] = width, height
    program["canvas_stride"] = stride
    program.struct("game", "Game").mode = program["MODE_PLAY"]
    program.call("view_resize")
    program.call("render_frame")
    canvas = program.read("canvas", stride * height)
    return [list(struct.unpack_from(f"<{width}H", canvas, y * stride)) for y in range(height)]


def make_scene(program: Program, random: Random, scene: str) -> World:
    """Give the program a world, and return the model's copy."""
    world = World(bytes(SIZE**3)) if scene == "sparse" else World()
    if scene == "landscape":
        program.call("landscape_generate", random.getrandbits(16))
        world = World(program.read("world"))
    for _ in range({"rubble": 2500, "sparse": 400}.get(scene, 0)):
        world.blocks[random.randrange(SIZE**3)] = random.choice(list(Block))
    set_world(program, world)
    return world


def somewhere(random: Random, world: World) -> Player:
    """A player at a random free place, often exactly on the grid's planes and facing along them."""
    while True:
        grain, turn = random.choice([(1, 1), (1, 1), (BLOCK // 2, 45 * DEGREE)])
        x, y, z = (random.randrange(0, SIZE * BLOCK, grain) for _ in range(3))
        yaw = random.randrange(0, 360 * DEGREE, turn)
        pitch = random.randrange(-90 * DEGREE, 45 * DEGREE + 1, turn)
        player = Player(world, (x, y, z), yaw, pitch, grounded=False)
        if not player.blocked():
            return player


def scenes(trial: Trial) -> Iterator[World]:
    """Start the program, and give it each kind of world in turn."""
    trial.program.call("voxel_init")
    for scene in SCENES:
        trial.setting["scene"] = scene
        yield make_scene(trial.program, trial.random, scene)


@comparisons.of("heading_get", "random yaws and pitches")
def headings(trial: Trial) -> None:
    program, random = trial.program, trial.random
    program.call("init_trig")
    for _ in trial.rounds(1000):
        yaw, pitch = random.randrange(360 * DEGREE), random.randint(-90 * DEGREE, 90 * DEGREE)
        program.struct("game", "Game").update({"yaw": yaw, "pitch": pitch})
        result = bytearray(3 * VECTOR.size)
        program.call("heading_get", result)
        trial.expect(tuple(VECTOR.iter_unpack(result)), heading(yaw, pitch), yaw=yaw, pitch=pitch)


@comparisons.of("ray_cast", "rays, also along edges, as blocks change")
def rays(trial: Trial) -> None:
    program, random = trial.program, trial.random
    limit = program["DIRECTION_LIMIT"] - 1
    for world in scenes(trial):
        for number in trial.rounds(1000):
            grain, steps = random.choice([(1, limit), (1, limit), (UNIT // 2, 2)])
            x, y, z = start = _vector(random, range(0, SIZE * UNIT, grain))
            direction = _vector(random, range(-steps, steps + 1), limit // steps)
            if number % 100 == 0:
                cell = x // UNIT, y // UNIT, z // UNIT
                world[cell] = Block.AIR if world[cell] else Block.STONE
                program.call("set_block", *cell, world[cell])
                program.call("boxes_refresh")

            result = program.call("ray_cast", VECTOR.pack(*start), VECTOR.pack(*direction))
            actual, face = None, bytearray(FACE.size)
            if result.eax:
                program.call("face_locate", result.edx, face)
                actual = (result.eax, *FACE.unpack(face))
            hit = trace(world, start, direction)
            expected = hit and (world[hit.cell], *hit.cell, hit.axis, hit.side)
            trial.expect(actual, expected, start=start, direction=direction)


def _vector(random: Random, choices: range, scale: int = 1) -> Vector:
    x, y, z = (scale * random.choice(choices) for _ in range(3))
    return x, y, z


@comparisons.of("surface_light", "shadows, dark corners and lamplight, texel by texel")
def shadows(trial: Trial) -> None:
    program = trial.program
    down = (1, -UNIT, 1)  # The game mirrors only y for this ray, so u and v are the model's.
    for world in scenes(trial):
        art, glow = read_art(program.read), light.lamplight(world)
        program.call("surfaces_refresh")
        for _ in trial.rounds(6):
            x, y, z = (part * UNIT // BLOCK for part in somewhere(trial.random, world).eye)
            hit = trace(world, (x, y, z), down)
            if not hit or hit.axis != Y:
                continue
            key = program.call("ray_cast", VECTOR.pack(x, y, z), VECTOR.pack(*down)).edx
            for v, u in itertools.product(range(16), repeat=2):
                texel = light.Texel(hit.cell, hit.axis, hit.side, u, v)
                ink = program.call("surface_light", key, v * 16 + u, 0).eax
                trial.expect(ink, light.lit_ink(world, glow, art, texel, 0), texel=texel)


@comparisons.of("render_frame", "every pixel, before and after an edit")
def frames(trial: Trial) -> None:
    program, random = trial.program, trial.random
    for world in scenes(trial):
        art = read_art(program.read)
        for _ in trial.rounds(2):
            player = somewhere(random, world)
            size = random.randint(20, 70), random.randint(16, 54)
            program.struct("game", "Game").block = chosen = random.choice(picture.PLACEABLE)
            set_player(program, player)
            for edits in range(2):
                pose = {"eye": player.eye, "yaw": player.yaw, "pitch": player.pitch}
                expected = picture.draw(player, art, *size, chosen)
                trial.expect(drawn(program, *size), expected, size=size, edits=edits, **pose)
                player.place(chosen)
                program.call("place_block")


@comparisons.of("play", "ticks of moving, colliding and building")
def play(trial: Trial) -> None:
    program, random = trial.program, trial.random
    for world in scenes(trial):
        player = somewhere(random, world)
        set_player(program, player)
        held: set[str] = set()
        for tick in trial.rounds(1000):
            if random.random() < 0.15:
                held ^= {random.choice(CONTROLS)}
            key = random.choices(["", "q", "e", "f"], [200, 3, 2, 1])[0]
            if key == "q":
                player.place(block := random.choice(picture.PLACEABLE))
                program.call("play_key", ord("0") + block % 10)
            elif key == "e":
                player.remove()
            elif key == "f":
                player.flying = not player.flying
            if key:
                program.call("play_key", ord(key))
            player.tick(held)
            program.call("player_tick", sum(1 << CONTROLS.index(each) for each in held))
            actual = _state(get_player(program))
            trial.expect(actual, _state(player), tick=tick, pressed=key, held=sorted(held))


def _state(player: Player) -> dict[str, object]:
    return vars(player) | {"world": player.world.blocks}
