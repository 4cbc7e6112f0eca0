"""The raycaster's model, held to floating-point geometry. docs/model.md states these errors."""

import math
from random import Random

import pytest

from harness.check.raycaster import scenes
from harness.model import maths
from harness.model.raycaster import bodies, rays, shading, weapons
from harness.model.raycaster.level import SIDE
from harness.model.raycaster.level_file import parse
from harness.model.raycaster.view import SIZES, View, camera_space
from harness.model.raycaster.world import Cell, Colour, Player, Sprite, Type, World, middle

HALF_VIEW = math.tan(math.radians(30))
HALL = parse(
    b"\n".join([b"#" * 32, b"#>E*!" + b"." * 26 + b"#", *[b"#%30s#" % b""] * 29, b"#" * 32])
)


def unit(degrees):
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


def moments(count):
    random = Random(1)
    for _ in range(count):
        world = World(scenes.random_level(random))
        scenes.shuffle(world, random)
        yield world


def entry(x, y, dx, dy, cell, margin):
    """When a ray enters a cell grown by a margin, by slabs: no grid is walked. Units are cells."""
    enters, leaves = 0, math.inf
    for start, direction, low in ((x, dx, cell % SIDE), (y, dy, cell // SIDE)):
        times = [(edge - start) / (direction or 1e-12) for edge in (low - margin, low + 1 + margin)]
        enters, leaves = max(enters, min(times)), min(leaves, max(times))
    return enters if enters < leaves else math.inf


def true_range(world, solid, dx, dy, error):
    """The distance to the nearest wall, were all walls larger, or smaller, by the error."""
    x, y = world.player.x / 256, world.player.y / 256
    return [min(entry(x, y, dx, dy, cell, m) for cell in solid) for m in (error, -error)]


def walls_near_floor(world):
    return [
        cell
        for cell in range(SIDE * SIDE)
        if not world.is_passable(cell)
        and any(
            world.is_passable((cell + across + down) % SIDE**2)
            for across in (-1, 0, 1)
            for down in (-SIDE, 0, SIDE)
        )
    ]


def test_division_rounds_as_it_says():
    for dividend in range(-40, 41):
        for divisor in (1, 2, 3, 8):
            exact = dividend / divisor
            assert maths.toward_zero(dividend, divisor) == math.trunc(exact)
            assert maths.toward_zero(dividend, -divisor) == math.trunc(-exact)
            assert maths.to_nearest(dividend, divisor) == math.copysign(
                int(abs(exact) + 0.5), exact
            )
            assert maths.fp_div(dividend, divisor) == math.trunc(exact * 256)
            assert maths.lut_mul(dividend, 100 * divisor) == math.floor(dividend * divisor / 10.24)


def test_a_step_is_as_long_whichever_way_it_goes():
    for angle in range(360):
        step = bodies.step_towards(angle, 16)
        assert step == pytest.approx([16 * part for part in unit(angle)], abs=0.51)
        assert bodies.step_towards((angle + 180) % 360, 16) == (-step[0], -step[1])
        assert bodies.step_towards((angle + 90) % 360, 16) == (-step[1], step[0])


@pytest.mark.parametrize("world", list(moments(6)))
def test_a_shot_stops_at_the_nearest_wall(world):
    solid = walls_near_floor(world)
    for angle in range(0, 360, 3):
        distance = rays.cast(world, angle).distance / 1024
        error = 0.004 + 0.0015 * distance
        nearest, farthest = true_range(world, solid, *unit(angle), error)
        assert nearest - error <= distance <= farthest + error, angle


def test_a_hit_is_on_the_face_and_u_runs_left_to_right():
    world = World(HALL)
    world.player.x, world.player.y = middle(16 * SIDE + 13)
    for angle in range(360):
        hit, (dx, dy) = rays.cast(world, angle), unit(angle)
        across, along = (hit.x, hit.y) if hit.side == rays.SIDE_X else (hit.y, hit.x)
        assert min(abs(across - 256), abs(across - 31 * 256)) <= 6
        to_the_right = math.copysign(1, dx if hit.side == rays.SIDE_X else -dy)
        assert hit.u == pytest.approx(to_the_right * (along + 0.5) % 256, abs=0.5)
        assert hit.wall is Cell.STONE


@pytest.mark.parametrize("width", [18, 79, 238])
def test_columns_span_sixty_degrees_and_depth_is_perpendicular(width):
    view = View(width, 40)
    for angle in range(0, 360, 7):
        cos, sin = unit(angle)
        for column in range(width):
            dx, dy = view.column_direction(angle, column)
            ahead, aside = dx * cos + dy * sin, dy * cos - dx * sin
            true = math.atan(HALF_VIEW * ((column + 0.5) * 2 / width - 1))
            assert abs(math.degrees(math.atan2(aside, ahead) - true)) < 0.17
            assert ahead == pytest.approx(1024, rel=0.0025)


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_a_wall_that_is_faced_squarely_is_straight(angle):
    world = World(HALL)
    world.player = Player(16 * 256, 16 * 256, angle)
    assert {hit.distance for hit in View(238, 64).walls(world)} == {15 * 1024}


@pytest.mark.parametrize("slide", range(0, 17, 2))
def test_a_door_parts_in_the_middle(slide):
    world = World(parse(b"#####\n#>+.#\n#####"))
    world.doors[SIDE + 2].slide = slide
    passed = []
    for world.player.y in range(256, 512):
        if rays.trace(world, 1024, 0, as_seen=True).wall is not Cell.DOOR:
            passed.append(world.player.y)
    assert passed == list(range(384 - 8 * slide, 384 + 8 * slide))


def test_a_sprite_stands_where_perspective_puts_it():
    random, view = Random(2), View(238, 128)
    for _ in range(2000):
        player = Player(random.randrange(8192), random.randrange(8192), random.randrange(360))
        away, bearing = random.uniform(1, 30), random.uniform(-30, 30)
        dx, dy = (round(256 * away * part) for part in unit(player.angle + bearing))
        type_ = random.choice([*SIZES])
        kind = random.randrange(len(SIZES[type_]))
        sprite = Sprite(player.x + dx, player.y + dy, type_, kind, stun_timer=10)
        cos, sin = unit(player.angle)
        depth, offset = (dx * cos + dy * sin) / 256, (dy * cos - dx * sin) / 256
        seen = [part / 1024 for part in camera_space(player, sprite.x, sprite.y)]
        assert seen == pytest.approx([depth, offset], abs=0.001 + 0.0007 * away)

        box, (tall, wide) = view.sprite_box(player, sprite), SIZES[type_][kind]
        edges = [offset + side * wide / 512 for side in (-1, 1)]
        columns = [view.width / 2 * (1 + edge / depth / HALF_VIEW) for edge in edges]
        assert [box.left, box.left + box.width] == pytest.approx(columns, abs=1)
        foot = (view.height + view.height / depth) / 2
        assert box.top + box.height == pytest.approx(foot, abs=1)
        assert box.height == pytest.approx(view.height / depth * tall / 256, abs=1.3)


def test_a_wall_is_as_tall_as_perspective_makes_it():
    view = View(78, 65)
    for distance in range(1024, 40_000, 97):
        rows, half = view.wall_rows(distance), view.height * 512 / distance
        assert [rows.start, rows.stop] == pytest.approx([32.5 - half, 32.5 + half], abs=0.5)


def test_a_point_on_a_columns_ray_projects_to_that_column():
    view = View(238, 64)
    for column in range(view.width):
        ahead, aside = view.column_direction(0, column)
        assert view.project_column(8 * aside - 10, 8 * ahead) == column
        assert view.project_column(8 * aside + 10, 8 * ahead) == column + 1


def test_a_shot_hits_within_a_quarter_cell_of_its_line():
    random, world = Random(3), World(HALL)
    (enemy,) = world.all(Type.ENEMY)
    for _ in range(2000):
        world.player = Player(4096, 4096, random.randrange(360))
        ahead, aside = random.uniform(-300, 3500), random.uniform(-100, 100)
        cos, sin = unit(world.player.angle)
        enemy.x = round(4096 + ahead * cos - aside * sin)
        enemy.y = round(4096 + ahead * sin + aside * cos)
        if min(abs(ahead), abs(abs(aside) - 64)) > 4:
            assert (weapons.find_target(world) is enemy) == (ahead > 0 and abs(aside) < 64)


def test_light_fades_with_the_square_of_the_distance():
    world = World(HALL)
    world.tick_count = 16
    world.update_lights()
    for x in range(256, 3000, 7):
        white, red = (
            max(0, intensity * (1 - (math.dist((x, 700), (column * 256, 384)) / 256 / reach) ** 2))
            for column, intensity, reach in ((3.5, 4, 5), (4.5, 6, 4))
        )
        lit = shading.light_at(world, x, 700)
        assert lit.red_glow / 256 == pytest.approx(red, abs=1 / 256)
        assert lit.glow / 256 == pytest.approx(white + red, abs=2 / 256)
        assert lit[:2] == ((6, Colour.RED) if red else (4 if white else 0, Colour.WHITE))
