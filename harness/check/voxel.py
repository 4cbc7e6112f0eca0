"""VOXEL's routines held against the model: rays, shadows, frames, collision and block edits."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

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


class Case(NamedTuple):
    inputs: object
    actual: object
    expected: object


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
    stride = -(-width // 4) * 8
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
    """A player in a free place; often on the grid's planes and facing along them."""
    while True:
        grain, turn = random.choice([(1, 1), (1, 1), (BLOCK // 2, 45 * DEGREE)])
        x, y, z = (random.randrange(0, SIZE * BLOCK, grain) for _ in range(3))
        yaw = random.randrange(0, 360 * DEGREE, turn)
        pitch = random.randrange(-90 * DEGREE, 45 * DEGREE + 1, turn)
        player = Player(world, (x, y, z), yaw, pitch, grounded=False)
        if not player.blocked():
            return player


def headings(program: Program, random: Random, effort: int) -> Iterator[Case]:
    for _ in range(300 * effort):
        yaw, pitch = random.randrange(360 * DEGREE), random.randint(-90 * DEGREE, 90 * DEGREE)
        program.struct("game", "Game").update({"yaw": yaw, "pitch": pitch})
        result = bytearray(3 * VECTOR.size)
        program.call("heading_get", result)
        yield Case((yaw, pitch), tuple(VECTOR.iter_unpack(result)), tuple(heading(yaw, pitch)))


def rays(program: Program, random: Random, effort: int) -> Iterator[Case]:
    """Between them blocks are changed, so that the boxes of air are updated as in play."""
    limit = program["DIRECTION_LIMIT"] - 1
    for scene in SCENES:
        world = make_scene(program, random, scene)
        for number in range(300 * effort):
            grain, steps = random.choice([(1, limit), (1, limit), (UNIT // 2, 2)])
            x, y, z = start = _vector(random, range(0, SIZE * UNIT, grain))
            direction = _vector(random, range(-steps, steps + 1), limit // steps)
            if number % 100 == 0:
                cell, block = (x // UNIT, y // UNIT, z // UNIT), random.choice(list(Block)[:2])
                world[cell] = block
                program.call("set_block", *cell, block)
                program.call("boxes_refresh")

            result, face = (
                program.call("ray_cast", VECTOR.pack(*start), VECTOR.pack(*direction)),
                None,
            )
            if result.eax:
                buffer = bytearray(FACE.size)
                program.call("face_locate", result.edx, buffer)
                face = (result.eax, *FACE.unpack(buffer))
            hit = trace(world, start, direction)
            expected = hit and (world[hit.cell], *hit.cell, hit.axis, hit.side)
            yield Case((scene, start, direction), face, expected)


def _vector(random: Random, choices: range, scale: int = 1) -> Vector:
    x, y, z = (scale * random.choice(choices) for _ in range(3))
    return x, y, z


def shadows(program: Program, random: Random, effort: int) -> Iterator[Case]:
    """The ink of each texel of a face, with its shadows and its dark corners."""
    art, down = read_art(program.read), (1, -UNIT, 1)
    for scene in SCENES:
        world = make_scene(program, random, scene)
        program.call("surfaces_refresh")
        for _ in range(4 * effort):
            x, y, z = (part * UNIT // BLOCK for part in somewhere(random, world).eye)
            hit = trace(world, (x, y, z), down)
            if not hit or hit.axis != Y:
                continue
            key = program.call("ray_cast", VECTOR.pack(x, y, z), VECTOR.pack(*down)).edx
            for v, u in itertools.product(range(16), repeat=2):
                texel = light.Texel(hit.cell, hit.axis, hit.side, u, v)
                ink = program.call("surface_light", key, v * 16 + u, 0).eax
                yield Case((scene, texel), ink, light.lit_ink(world, art, texel, 0))


def frames(program: Program, random: Random, effort: int) -> Iterator[Case]:
    """Row by row. Each scene is drawn again after an edit, with what the first frame remembered."""
    art = read_art(program.read)
    for scene in SCENES * effort:
        player = somewhere(random, make_scene(program, random, scene))
        size, chosen = (random.randint(20, 70), random.randint(16, 54)), random.randint(1, 7)
        program.struct("game", "Game").block = chosen
        for _ in range(2):
            set_player(program, player)
            rows = zip(drawn(program, *size), picture.draw(player, art, *size, chosen), strict=True)
            for number, (actual, expected) in enumerate(rows):
                inputs = scene, player.eye, player.yaw, player.pitch, size, f"row {number}"
                yield Case(inputs, actual, expected)
            player.place(chosen)
            program.call("place_block")


def play(program: Program, random: Random, effort: int) -> Iterator[Case]:
    """Random keys in lockstep: moving, colliding, flying, placing and removing."""
    for scene in SCENES:
        player = somewhere(random, make_scene(program, random, scene))
        set_player(program, player)
        held: set[str] = set()
        for tick in range(500 * effort):
            if random.random() < 0.15:
                held ^= {random.choice(CONTROLS)}
            action = random.choices(["move", "place", "remove", "fly"], [200, 3, 2, 1])[0]
            if action == "place":
                player.place(block := random.choice(picture.PLACEABLE))
                program.call("play_key", ord("0") + block)
                program.call("play_key", ord("q"))
            elif action == "remove":
                player.remove()
                program.call("play_key", ord("e"))
            elif action == "fly":
                player.flying = not player.flying
                program.call("play_key", ord("f"))
            player.tick(held)
            program.call("player_tick", sum(1 << CONTROLS.index(key) for key in held))
            inputs = scene, f"tick {tick}", action, sorted(held)
            yield Case(inputs, _state(get_player(program)), _state(player))


def _state(player: Player) -> dict[str, object]:
    return vars(player) | {"world": zlib.crc32(player.world.blocks)}


COMPARISONS = {
    "heading_get": headings,
    "ray_cast": rays,
    "surface_light": shadows,
    "render_frame": frames,
    "player_tick, place_block, remove_block": play,
}
