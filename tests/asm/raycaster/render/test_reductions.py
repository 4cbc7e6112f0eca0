"""A texture's smaller copies."""

from random import Random

import pytest


@pytest.mark.parametrize("cell_height", [1, 2], ids=["blocks", "pixels"])
def test_stripes_reduce_alike_across_and_down(program, cell_height):
    width, height, column = (program[f"TEXTURE_{name}"] for name in ("WIDTH", "HEIGHT", "COLUMN"))
    program["canvas_cell_height"] = cell_height

    def reduced(tone_at):
        texture = bytearray(program["TEXTURE_BYTES"])
        for u in range(width):
            for v in range(height):
                texture[(width + u) * column + height + v] = tone_at(u, v)
        program.call("texture_reduce", texture)
        return texture

    random = Random(0)
    for _ in range(10):
        tones = random.choices(range(program["TONES"]), k=height)
        across = reduced(lambda u, v, tones=tones: tones[u * height // width])
        down = reduced(lambda u, v, tones=tones: tones[v])
        along_a_row = across[height::column][1 : 2 * height]
        assert along_a_row == down[width * column :][1 : 2 * height]
        assert list(along_a_row[-height:]) == tones
        assert min(tones) < along_a_row[0] < max(tones)
