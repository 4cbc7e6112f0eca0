"""The exact sizes at which things come and go, and how much room they take."""

import pytest


@pytest.mark.parametrize(
    ("columns", "rows", "shown"), [(32, 8, True), (31, 8, False), (32, 7, False)]
)
def test_the_minimap_needs_a_view_of_32_by_8(stage, columns, rows, shown):
    view = stage(size=(columns + 2, rows + 3)).play().stand(3.5, 3.5, 0).set(minimap_hidden=0)
    assert ("►" in view.game.screen.text) == shown


@pytest.mark.parametrize("title", ["BAREMETAL", "GAME OVER", "VICTORY"])
def test_a_title_is_five_rows_tall_with_half_a_row_of_shadow(program, title):
    sizes = {"text_columns": 80, "text_rows": 24, "canvas_cell_height": 2, "canvas_stride": 168}
    sizes |= {"canvas_cell_width": 1, "canvas_look": program["CANVAS_PIXELS"]}
    for name, value in sizes.items():
        program[name] = value
    program.call("view_init")
    shadow = 6
    program.call("banner_draw", title, esi=4, rdx=bytes([1, 2, 3, 4, 5, shadow]))
    rows = [set(program.array(program.address("canvas") + 168 * y, "u16", 80)) for y in range(48)]
    letters = [row - {0, shadow} for row in rows]
    assert letters[8:18] == [{colour} for colour in range(1, 6) for _ in "12"]
    assert [y for y, row in enumerate(rows) if row != {0}] == list(range(8, 19))
