"""The floor of the pixel look lies on the map, and stays within the view."""

import math

import pytest

HALF_VIEW = math.tan(math.radians(30))
UNTOUCHED = b"\x01\x00"  # an index that only the editor uses
PLACES = [(10.3, 12.7, 20), (21.9, 17.2, 250), (9.2, 8.4, 90), (20.6, 11.1, 180), (7.7, 22.3, 315)]


@pytest.mark.parametrize(("x", "y", "angle"), PLACES)
def test_checks_of_half_a_cell_lie_where_perspective_puts_them(stage, x, y, angle):
    view = stage(look="pixels").play()
    view.game.write(view.game.address("gun_draw"), b"\xc3")
    pixels = view.stand(x, y, angle).pixels
    width, height = view.width, view.height
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    colours = {0: set(), 1: set()}
    for row in range(height * 3 // 4, height):
        depth = height / (2 * row + 1 - height)
        for column in range(width):
            aside = depth * HALF_VIEW * ((2 * column + 1) / width - 1)
            place = 2 * (x + depth * cos - aside * sin), 2 * (y + depth * sin + aside * cos)
            if all(0.05 < part % 1 < 0.95 for part in place):
                colours[sum(map(int, place)) % 2].add(pixels[row][column] >> 8)
    assert len(colours[0]) == len(colours[1]) == 1
    assert colours[0] != colours[1]


@pytest.mark.parametrize("size", [(80, 24), (47, 19)])
def test_a_frame_leaves_no_pixel_of_the_last(stage, look, size):
    view = stage(size, look).play()
    game = view.game
    for x, y in ((3, 2), (3, 4), (6, 3), (12, 5)):  # so that near walls stand between far ones
        view.cell(x, y, game["CELL_WOOD"])
    for angle in range(-40, 130, 17):
        game.write("canvas", UNTOUCHED * (game["canvas_stride"] * game["canvas_height"] // 2))
        assert not any(1 in row for row in view.stand(1.4, 3.3, angle % 360).pixels)


def test_nothing_is_drawn_above_or_below_the_view(stage, look):
    view = stage(look=look).play()
    game = view.game
    stride, size = game["canvas_stride"], game["canvas_stride"] * game["canvas_height"]
    top = (game["view_origin"] - game.address("canvas")) // stride
    game.write("canvas", UNTOUCHED * (size // 2))
    for place in ((16.5, 16.5, 30), (1.3, 1.3, 225)):
        view.sprites(("PILLAR", 17, 16.6)).stand(*place)
    rows = [game.read(game.address("canvas") + at, stride) for at in range(0, size, stride)]
    drawn = {y for y, row in enumerate(rows) if row != UNTOUCHED * (stride // 2)}
    assert drawn == set(range(top, top + view.height))
