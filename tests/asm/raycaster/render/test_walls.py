"""Walls: their shape, their patterns and their light."""

import itertools
import math

import pytest

MATERIALS = ["STONE", "BRICK", "METAL", "WOOD", "DOOR"]
CLEAR_OF_GUN = 10  # a column


@pytest.mark.parametrize("distance", [1.25, 3, 9])
def test_a_flat_wall_is_straight_and_centred(stage, look, distance):
    view = stage(look=look).play().stand(31 - distance, 16, 0)
    assert set(view.depths) == {distance * 1024}
    (rows,) = {tuple(view.wall_rows(x)) for x in (0, 15, 25, 60, 77)}
    assert len(rows) == pytest.approx(view.height / distance, abs=1)
    assert rows[0] + rows[-1] == view.height - 1


def test_each_column_has_its_own_ray_across_sixty_degrees(stage):
    view = stage((240, 20)).play().stand(28, 16, 20)
    for x, depth in enumerate(view.depths):
        offset = math.tan(math.radians(30)) * ((2 * x + 1) / view.width - 1)
        east = math.cos(math.radians(20)) - offset * math.sin(math.radians(20))
        assert depth / 1024 == pytest.approx(3 / east, rel=0.004)


PATTERNS = {
    "STONE": lambda u, v: not (32 <= u < 224 and 32 <= v < 224),
    "BRICK": lambda u, v: v % 64 < 16 or (u + 64 * (v // 64)) % 128 < 16,
    "METAL": lambda u, v: u // 32 % 2 == v // 32 % 2,
    "WOOD": lambda u, v: u % 32 < 8,
    "DOOR": lambda u, v: not (24 <= u < 232 and 24 <= v < 232),
}


@pytest.mark.parametrize("material", MATERIALS)
def test_patterns(program, material):
    edges = [edge + side for edge in range(0, 256, 8) for side in (0, 7)]
    for u, v in itertools.product(edges, edges):
        tone = "LOCK" if material == "DOOR" and 112 <= v < 144 else "FACE"
        tone = "JOINT" if PATTERNS[material](u, v) else tone
        found = program.call("wall_pattern", program[f"CELL_{material}"], u, v).eax
        assert found == program[f"TONE_{tone}"], (u, v)


@pytest.mark.parametrize("material", MATERIALS)
@pytest.mark.parametrize("distance", [0.5, 1])
def test_a_pattern_spans_a_cell_once(stage, material, distance):
    view = stage((130, 67)).play(material).stand(31 - distance, 16.5, 0)
    joint = view.game[material] + 1
    pixels = view.pixels
    for x, y in itertools.product(range(view.width), range(0, 46)):  # above the gun
        u = 128 + 256 * distance * math.tan(math.radians(30)) * ((2 * x + 1) / view.width - 1)
        v = 128 + 256 * distance * ((y + 0.5) / view.height - 0.5)
        nearby = {PATTERNS[material]((int(u) + off) % 256, int(v)) for off in (-1, 1)}
        assert (pixels[y][x] >> 8 == joint) in nearby, (x, y)


def test_every_texel_is_in_its_own_ramp(stage, look):
    view = stage(look=look).play()
    game, ramps = view.game, [*MATERIALS, "WOOD", "BRICK", "METAL", "DOOR"]
    size, column = game["TEXTURE_BYTES"], game["TEXTURE_COLUMN"]
    for cell, ramp in enumerate(ramps, 1):
        view.cell(0, 0, cell)
        texture = view.set().game["textures"][cell * size :][:size]
        texels = {texture[at] - 1 for at in range(column, size) if at % column}
        assert len(texels) > 2
        assert texels <= set(range(game[ramp], game[ramp] + game["TONES"]))


def wall_glyph(view):
    """The densest glyph along the horizon."""
    return max(view.game.screen.lines[view.height // 2 + 1][1:30], key=" ░▒▓█".index)


@pytest.mark.parametrize("colours", ["true", "256", "16", "none"])
def test_tiers_begin_at_two_four_and_eight_cells(stage, colours):
    view = stage((60, 70), colours=colours).play()
    distances = (1.99, 2, 3.99, 4, 7.99, 8, 14)
    assert "".join(wall_glyph(view.stand(31 - d, 16, 0)) for d in distances) == "█▓▓▒▒░░"


def test_the_strongest_light_brightens_by_half_its_intensity(stage):
    view = stage((60, 70)).play().stand(22, 16, 0)
    found = [
        wall_glyph(view.lights(("WHITE", 31, 16, 20, 2), ("WHITE", 31, 16, 20, intensity)))
        for intensity in (0, 3, 4, 6, 10)
    ]
    assert "".join(found) == "▒▒▓██"
    assert wall_glyph(view.lights(("WHITE", 26, 16, 4.9, 10))) == "░"


@pytest.mark.parametrize("colours", ["true", "256"])
def test_materials_and_the_sides_of_a_corner_differ_at_every_tier(stage, colours):
    view = stage(colours=colours).play()
    for distance in (1.5, 3, 6, 12):
        looks = {}
        for material in MATERIALS:
            view.play(material)
            for place in ((31 - distance, 16, 0), (16, 31 - distance, 90)):
                cells = frozenset(view.stand(*place).cells[11][1:30])
                assert looks.setdefault(cells, (material, place)) == (material, place)


@pytest.mark.parametrize("colours", ["true", "256", "16"])
def test_red_light_tints(stage, look, colours):
    view = stage(look=look, colours=colours).play("METAL").stand(29.5, 16, 0)

    def redness():
        inks = [colour for cell in view.cells[11][1:30] for colour in (cell.ink, cell.paper)]
        return sum(red - blue for red, _, blue in inks)

    assert redness() < 0
    view.lights(("RED", 31, 16, 4, 6))
    assert redness() > 0


def test_light_fades_with_distance_and_falls_off_from_a_lamp(stage):
    view = stage(look="pixels").play()

    def level():
        return view.pixels[view.height // 2][CLEAR_OF_GUN] % view.game["SHADE_LEVELS"]

    fading = [view.stand(31 - distance, 16, 0) and level() for distance in (1, 3, 6, 12, 24)]
    assert fading == sorted(set(fading), reverse=True)
    view.stand(29, 16, 0)
    falling = [view.lights(("WHITE", 31 - d, 15, 5, 4)) and level() for d in (0, 2.5, 3.5, 4.5, 6)]
    assert falling == sorted(set(falling), reverse=True)


@pytest.mark.parametrize("rows", [24, 25])
def test_a_door_keeps_its_lock_band_down_to_five_rows(stage, rows):
    view = stage((80, rows)).play("DOOR")
    lock = view.game["DOOR"] + view.game["TONE_LOCK"] + 1
    for distance in (1.5, 2, 2.5, 3, 3.5, 4):
        pixels = view.stand(31 - distance, 16.5, 0).pixels
        band = [y for y, row in enumerate(pixels) if row[view.width // 2 - 4] >> 8 == lock]
        assert 1 <= len(band) <= 2, distance
        assert band == pytest.approx([view.height / 2 - 0.5] * len(band), abs=1.5)
