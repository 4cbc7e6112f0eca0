"""Comparisons of the renderer: rays, projection, light, patterns, and the walls on the canvas."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from harness.check.comparison import Comparisons, Trial
from harness.check.raycaster import scenes
from harness.check.raycaster.twins import Twins, situations
from harness.model.raycaster import rays, shading
from harness.model.raycaster.level import SIDE
from harness.model.raycaster.view import NEAREST_SPRITE, SIZES, Box, View, camera_space
from harness.model.raycaster.world import CELL, Cell, World

comparisons = Comparisons("baremetal")

TERMINALS = ((20, 8), (80, 24), (81, 25), (240, 67), (1024, 320))
FARTHEST = 46 * 1024  # the map's diagonal


def _fit(trial: Trial, columns: int, rows: int, *, pixels: bool) -> View:
    """Set the game's view up for a terminal of this size, and return the model's."""
    program, cell_height = trial.program, 2 if pixels else 1
    program["text_columns"] = program["canvas_width"] = columns
    program["text_rows"], program["canvas_height"] = rows, rows * cell_height
    program["canvas_cell_width"], program["canvas_cell_height"] = 1, cell_height
    program["canvas_look"] = program["CANVAS_PIXELS" if pixels else "CANVAS_SHADE_BLOCKS"]
    program["canvas_stride"] = program["PIXEL_BYTES"] * (columns + 4 - columns % 4)
    program.call("view_init")
    trial.setting |= {"terminal": f"{columns}x{rows}", "look": "pixels" if pixels else "blocks"}
    return View.on_terminal(columns, rows, cell_height)


def _any_view(trial: Trial) -> View:
    random = trial.random
    size = random.choice((*TERMINALS, (random.randint(20, 300), random.randint(8, 100))))
    return _fit(trial, *size, pixels=random.random() < 0.5)


def _any_distance(trial: Trial) -> int:
    near_a_tier = scenes.near(trial.random, *shading.TIER_STARTS)
    return trial.random.choice((near_a_tier, round(FARTHEST ** trial.random.random())))


def _any_point(trial: Trial, world: World) -> tuple[int, int]:
    """A place near a light, and often just at the limit of its reach."""
    random = trial.random
    light = random.choice(world.lights)
    reach = scenes.near(random, round(light.radius_squared**0.5))
    dx, dy = random.choice(((reach, 0), (0, -reach), random.choices(range(-reach, reach), k=2)))
    return (light.x + dx) % (SIDE * CELL), (light.y + dy) % (SIDE * CELL)


@comparisons.of("cast_ray", "all 360 angles from many places")
def cast_ray(trial: Trial) -> None:
    for twins in situations(trial, levels=7, each=4):
        for angle in range(360):
            ray, hit = trial.program.call("cast_ray", angle), rays.cast(twins.world, angle)
            trial.expect(
                {"distance": ray.rax, "wall": ray.rdx, "side": ray.rcx},
                {"distance": hit.distance, "wall": hit.wall, "side": hit.side},
                angle=angle,
            )


@comparisons.of("ray_trace", "any direction, through doors part open")
def ray_trace(trial: Trial) -> None:
    random = trial.random
    for twins in situations(trial, levels=12, each=6):
        for as_seen in (False, True) * 30:
            dx, dy = random.choice((1, -1)) * random.randint(700, 1183), random.randint(-1183, 1183)
            dy = random.choice((dy, dy, dy, dx, -dx, scenes.near(random, 0)))
            dx, dy = random.sample((dx, dy), 2)
            doors = trial.program["DOORS_AS_SEEN" if as_seen else "DOORS_AS_RULED"]
            ray = trial.program.call("ray_trace", edi=dx, esi=dy, edx=doors)
            trial.expect(
                (ray.rax, ray.rdx, ray.rcx, ray.rsi, ray.signed.r8d, ray.signed.r9d),
                rays.trace(twins.world, dx, dy, as_seen=as_seen),
                direction=(dx, dy),
                as_seen=as_seen,
            )


@comparisons.of("column_direction", "all 360 angles; every column of five sizes")
def column_direction(trial: Trial) -> None:
    program = trial.program
    program.call("init_trig")
    for size in TERMINALS:
        view = _fit(trial, *size, pixels=False)
        for case in range(max(360, view.width)):
            angle, column = case * 7 % 360, case % view.width
            program["player_angle"] = angle
            program.call("camera_aim")
            ray = program.call("column_direction", edi=column).signed
            expected = view.column_direction(angle, column)
            trial.expect((ray.edi, ray.esi), expected, angle=angle, column=column)


@comparisons.of("wall_height", "any distance, in views of any size")
def wall_height(trial: Trial) -> None:
    for _ in trial.rounds(30):
        view = _any_view(trial)
        for distance in (_any_distance(trial) for _ in range(40)):
            height = trial.program.call("wall_height", edi=distance).eax
            trial.expect(height, view.wall_height(distance), distance=distance)


@comparisons.of("camera_space", "all 360 angles; any place")
def to_camera_space(trial: Trial) -> None:
    for twins in situations(trial, levels=2, each=1):
        for angle in range(360):
            twins.world.player.angle = angle
            twins.place_player()
            trial.program.call("camera_aim")
            x, y = _any_point(trial, twins.world)
            seen = trial.program.call("camera_space", edi=x, esi=y).signed
            trial.expect((seen.eax, seen.edx), camera_space(twins.world.player, x, y), x=x, y=y)


@comparisons.of("project_column", "in view and far outside it")
def project_column(trial: Trial) -> None:
    for _ in trial.rounds(30):
        view = _any_view(trial)
        for depth in (max(NEAREST_SPRITE, _any_distance(trial)) for _ in range(60)):
            widest = trial.random.choice((depth, FARTHEST))
            offset = trial.random.randint(-widest, widest)
            column = trial.program.call("project_column", edi=offset, esi=depth).signed.eax
            trial.expect(column, view.project_column(offset, depth), offset=offset, depth=depth)


@comparisons.of("sprite_place", "every sprite in front of the camera")
def sprite_place(trial: Trial) -> None:
    program = trial.program
    placement = program.struct(program.allocate(program["Placement_size"]), "Placement")
    for twins in situations(trial, levels=10, each=8):
        view, player = _any_view(trial), twins.world.player
        program.call("camera_aim")
        for number, sprite in enumerate(twins.world.sprites):
            depth, _ = camera_space(player, sprite.x, sprite.y)
            if sprite.type in SIZES and depth >= NEAREST_SPRITE:
                program.call("sprite_place", twins.pointer(sprite), placement)
                box = Box(*(getattr(placement, name) for name in Box._fields))
                trial.expect(box, view.sprite_box(player, sprite), sprite=number)


@comparisons.of("light_at", "places within and at the rim of lights")
def light_at(trial: Trial) -> None:
    for twins in situations(trial, levels=10, each=6):
        trial.program.call("tiles_forget")
        for x, y in (_any_point(trial, twins.world) for _ in range(30)):
            lit = trial.program.call("light_at", edi=x, esi=y)
            expected = shading.light_at(twins.world, x, y)
            trial.expect((lit.eax, lit.edx, lit.ecx, lit.esi), expected, x=x, y=y)


@comparisons.of("distance_level", "any distance")
def distance_level(trial: Trial) -> None:
    for distance in (_any_distance(trial) for _ in trial.rounds(1000)):
        level = trial.program.call("distance_level", edi=distance, esi=0).eax
        trial.expect(level, shading.distance_level(distance), distance=distance)


def _surfaces(trial: Trial) -> Iterator[tuple[World, bool, int, int, int]]:
    """A world, a look, a distance and a place. Each place comes twice, to test the cache."""
    program = trial.program
    for twins in situations(trial, levels=10, each=6):
        pixels = trial.random.random() < 0.5
        _fit(trial, 80, 24, pixels=pixels)
        program["hurt_shade"] = program["SHADE_HURT"] if twins.world.hurt_timer else 0
        program.call("tiles_forget")
        for x, y in [_any_point(trial, twins.world) for _ in range(15)] * 2:
            yield twins.world, pixels, _any_distance(trial), x, y


def _unpack_shade(trial: Trial, shade: int) -> tuple[int, int]:
    return divmod(shade, int(trial.program["SHADE_LEVELS"]))


@comparisons.of("surface_shade", "both looks, each side and tier, any light")
def surface_shade(trial: Trial) -> None:
    for world, pixels, distance, x, y in _surfaces(trial):
        side = trial.random.randrange(2)
        shade = trial.program.call("surface_shade", edi=distance, ecx=side, r8d=x, r9d=y).eax
        expected = shading.surface_shade(world, distance, side, x, y, pixels=pixels)
        trial.expect(_unpack_shade(trial, shade), expected, distance=distance, side=side, x=x, y=y)


@comparisons.of("figure_shade", "both looks, each tier, any light")
def figure_shade(trial: Trial) -> None:
    for world, pixels, distance, x, y in _surfaces(trial):
        shade = trial.program.call("figure_shade", edi=distance, r8d=x, r9d=y).eax
        expected = shading.figure_shade(world, distance, x, y, pixels=pixels)
        trial.expect(_unpack_shade(trial, shade), expected, distance=distance, x=x, y=y)


@comparisons.of("wall_pattern", "each corner of every 8 by 8 of each wall")
def wall_pattern(trial: Trial) -> None:
    corners = [each for each in range(256) if each % 8 in (0, 7)]
    walls = [cell for cell in Cell if Cell.STONE <= cell <= Cell.DOOR]
    for wall, u, v in trial.share_of(product(walls, corners, corners)):
        tone = trial.program.call("wall_pattern", edi=wall, esi=u, edx=v).eax
        trial.expect(tone, shading.wall_pattern(wall, u, v), wall=wall, u=u, v=v)


def _drawn_walls(trial: Trial, view: View) -> list[dict[int, tuple[int, int, int]]]:
    """For each column of the canvas: {row: (material, red, level)} of the pixels of its wall."""
    program = trial.program
    stride = program["canvas_stride"] // program["PIXEL_BYTES"]
    canvas = list(program.array(program["view_origin"], "u16", stride * view.height))
    tones, bank_bit, walls = program["TONES"], program["BANK_BIT"], program["WALL_COLOURS"]
    meanings = {}
    for index in set(canvas):
        high_byte, shade = divmod(index, 256)  # see LIT in asm/raycaster/render/render.inc
        colour = high_byte - 1
        if 0 <= colour < walls and not index & bank_bit:
            meanings[index] = (Cell.STONE + colour // tones, *_unpack_shade(trial, shade))
    return [
        {row: meanings[index] for row, index in enumerate(canvas[x::stride]) if index in meanings}
        for x in range(view.width)
    ]


def _expect_walls(twins: Twins, view: View, *, pixels: bool) -> None:
    trial, world = twins.trial, twins.world
    depths = twins.program.array("z_buffer", "i32", view.width)
    for column, (hit, depth, drawn) in enumerate(
        zip(view.walls(world), depths, _drawn_walls(trial, view), strict=True)
    ):
        side = shading.side_as_lit(hit.wall, hit.side)
        shade = shading.surface_shade(world, hit.distance, side, hit.x, hit.y, pixels=pixels)
        rows = dict.fromkeys(
            view.wall_rows(hit.distance), (shading.COLOURED_AS[hit.wall].value, *shade)
        )
        trial.expect(
            {"z_buffer": depth, "wall, red and level in row": drawn},
            {"z_buffer": hit.distance, "wall, red and level in row": rows},
            column=column,
        )


@comparisons.of("walls_draw", "each column's depth, rows, wall and shade")
def walls_draw(trial: Trial) -> None:
    """One frame follows another, so what the renderer keeps between them is tested too."""
    program = trial.program
    sizes = ((80, 24), (45, 15), (131, 38))
    for size, pixels in product(sizes, (False, True)):
        program.restore()
        with program.replace("sprites_draw", lambda: 0), program.replace("gun_draw", lambda: 0):
            for number, twins in enumerate(situations(trial, levels=1, each=3)):
                view = _fit(trial, *size, pixels=pixels)
                program["minimap_hidden"] = 1
                if number % 3 == 0:
                    program.call("render_init")
                program.call("render_frame")
                _expect_walls(twins, view, pixels=pixels)
