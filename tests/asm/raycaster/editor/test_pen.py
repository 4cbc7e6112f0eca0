"""The pen that writes the editor's text."""

import pytest

pytestmark = pytest.mark.asm("baremetal")


@pytest.mark.parametrize("columns", [80, 81])
@pytest.mark.parametrize("left_at", [0, 7, 80])
def test_clearing_a_row_blanks_every_cell_wherever_the_pen_was(program, columns, left_at):
    program["text_columns"], program["text_rows"] = columns, 24
    program["pen_column"] = left_at
    written = []

    def text_glyph(column, row, glyph):
        written.append(tuple(each & 0xFFFFFFFF for each in (column, row, glyph)))

    program.replace("text_glyph", text_glyph)
    program.call("pen_clear_row", edi=3, esi=program["AS_TEXT"])
    assert written == [(column, 3, ord(" ")) for column in range(columns)]
    assert program["pen_column"] == 0
