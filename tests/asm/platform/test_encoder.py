"""Whatever the encoder skips, a terminal fed its bytes holds the intended picture."""

import random
import re
import struct

import pytest
from pyte import graphics

import harness
from tests.support.picture import intended, shown
from tests.support.pty import FRAME_BEGINS, FRAME_ENDS, Display

pytestmark = pytest.mark.asm("baremetal")

DEPTHS = ["true", "256", "16", "none"]
LOOKS = ["blocks", "pixels"]
XTERM = {number: int(graphics.FG_BG_256[number], 16) for number in range(16, 256)}
VGA = [0x000000, 0xAA0000, 0x00AA00, 0xAA5500, 0x0000AA, 0xAA00AA, 0x00AAAA, 0xAAAAAA]
VGA += [0x555555, 0xFF5555, 0x55FF55, 0xFFFF55, 0x5555FF, 0xFF55FF, 0x55FFFF, 0xFFFFFF]
BLACK, WHITE = 0, 1


class Easel:
    """The picture routines with no game behind them, and pyte in front."""

    def __init__(self, program, look, depth, columns=24, rows=8):
        self.program, self.display = program, Display(columns, rows)
        self.columns, self.rows = columns, rows
        program["colour_depth"] = DEPTHS.index(depth)
        program["pixel_look_wanted"] = LOOKS.index(look)
        program["screen_is_stale"] = 1
        program.call("init_colours")
        program.call("init_palette")
        program.call("plan_moves", 0, 0, columns, rows)
        program.call("shape_canvas", columns, rows)
        program.call("forget_screen")
        self.colour(BLACK, 0x000000)
        self.colour(WHITE, 0xFFFFFF)

    def call(self, routine, *arguments):
        narrow = [harness.i32(each) if isinstance(each, int) else each for each in arguments]
        return self.program.call(routine, *narrow)

    def colour(self, index, rgb, glyph=" ", behind=None):
        self.call("palette_set", index, rgb, ord(glyph), rgb if behind is None else behind)

    def paint(self, x, y, indices):
        address = self.program.address("canvas") + y * self.program["canvas_stride"] + 2 * x
        self.program.write(address, struct.pack(f"<{len(indices)}H", *indices))

    def write(self, column, row, text, ink=WHITE, paper=BLACK):
        return self.call("text_put", column, row, text, ink | paper << 16).signed.eax

    def present(self):
        """The frame's bytes, without its brackets."""
        frame = self.program.call("platform_present").stdout
        self.display.feed(frame)
        assert shown(self.display) == intended(self.program.read)
        assert not frame or (frame.startswith(FRAME_BEGINS) and frame.endswith(FRAME_ENDS))
        return frame[len(FRAME_BEGINS) : -len(FRAME_ENDS)].decode()

    def cell(self, column, row):
        return shown(self.display)[row][column]


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("look", LOOKS)
def test_random_pictures(program, look, depth):
    chance = random.Random(look + depth)
    easel = Easel(program, look, depth, chance.randrange(20, 45), 9)
    pitch, height = program["cell_pitch"], program["canvas_height"]

    def recolour(index):
        values = [0x000000, 0x5F87AF, 0x5F87B0, chance.getrandbits(24), chance.getrandbits(24)]
        easel.colour(index, chance.choice(values), chance.choice("  .·▪░▓█"), chance.choice(values))

    for index in range(2, 20):
        recolour(index)
    for _ in range(40):
        for _ in range(chance.choice([0, 1, 3, 12])):
            x, y = chance.randrange(pitch), chance.randrange(height)
            width = min(chance.choice([1, 1, 2, 5, 40]), pitch - x)  # the padding too
            indices = chance.choices(chance.sample(range(20), chance.choice([1, 1, 3])), k=width)
            for row in range(y, min(height, y + chance.choice([1, 2, 6]))):
                easel.paint(x, row, indices)
        place = chance.randrange(-3, easel.columns + 1), chance.randrange(-1, easel.rows + 1)
        match chance.randrange(8):
            case 0 | 1 | 2:
                text = "".join(chance.choices("ab  é─█𝔸", k=chance.randrange(12)))
                easel.write(*place, text, chance.randrange(20), chance.randrange(20))
            case 3 | 4:
                for column in range(place[0], place[0] + 9):
                    easel.call("text_glyph", column, place[1], 0, 0)
            case 5:
                recolour(chance.randrange(20))
            case 6 if chance.random() < 0.4:
                easel.call("text_clear")
        easel.present()
    assert easel.present() == ""


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("look", LOOKS)
def test_every_frame_of_real_play(look, depth):
    display, sent = Display(48, 14), 0
    with harness.start(args=["--look", look, "--colors", depth], size=(48, 14)) as game:
        for _ in range(game.press("wait enter w*3 space d*6 m a m p p v d v s*2")):
            game.step(1)
            display.feed(game.output[sent:])
            sent = len(game.output)
            assert shown(display) == intended(game.read)
        styles = set(re.findall(rb"\[([\d;]*)m", game.output))
        assert (styles <= {b"0", b"7", b"27"}) == (depth == "none")


def test_true_colour_is_exact_in_both_looks(program):
    easel = Easel(program, "blocks", "true")
    easel.colour(2, 0x123456, "▒", 0xFEDCBA)
    easel.paint(3, 1, [2])
    easel.present()
    assert easel.cell(3, 1) == ("▒", "123456", "fedcba")

    easel = Easel(program, "pixels", "true")
    easel.colour(2, 0x123456)
    easel.colour(3, 0xFEDCBA)
    easel.paint(0, 2, [2, 3, 2])
    easel.paint(0, 3, [3, 2, 2])
    easel.present()
    assert [easel.cell(column, 1) for column in range(3)] == [
        ("▀", "123456", "fedcba"),
        ("▀", "fedcba", "123456"),
        (" ", None, "123456"),
    ]


def test_256_colours_are_the_nearest(program):
    def distance(one, other):
        return sum((a - b) ** 2 for a, b in zip(one.to_bytes(3), other.to_bytes(3), strict=True))

    program["colour_depth"] = DEPTHS.index("256")
    chance = random.Random(256)
    values = [chance.getrandbits(24) for _ in range(200)] + [0x010101 * v for v in range(0, 256, 3)]
    for rgb in [*values, *XTERM.values()]:
        found = XTERM[program.call("find_colour", rgb).eax]
        assert distance(rgb, found) == min(distance(rgb, each) for each in XTERM.values())


def test_the_sixteen_colours_are_themselves(program):
    program["colour_depth"] = DEPTHS.index("16")
    assert [program.call("find_colour", rgb).eax for rgb in VGA] == list(range(16))


def test_with_no_colour_a_ramp_of_greys_is_a_ramp_of_shades(program):
    easel = Easel(program, "pixels", "none", 32)
    for column in range(32):
        easel.colour(column, 0x080808 * column)
    easel.paint(0, 0, range(32))
    easel.paint(0, 1, range(32))
    easel.paint(0, 2, [31, 0])
    easel.paint(0, 3, [0, 31])
    easel.present()
    assert re.match(" +░+▒+▓+█+\n▀▄ ", easel.display.text)


def test_too_many_rgb_colours_fall_back_on_the_nearest(program):
    program["rgb_colour_count"] = program["MAX_COLOURS"] - 256 - 1
    found = [program.call("find_colour", rgb).eax for rgb in (0x010203, 0xFE0101, 0x010203)]
    assert found == [program["MAX_COLOURS"] - 1, 196, program["MAX_COLOURS"] - 1]


def test_what_looks_the_same_is_not_sent_again(program):
    easel = Easel(program, "pixels", "256")
    easel.colour(2, 0x010101)
    easel.write(1, 1, "same")
    easel.present()
    easel.paint(0, 0, [2] * 9)  # black too, at this depth
    easel.paint(1, 2, [WHITE] * 4)  # under the text
    easel.call("text_clear")
    easel.write(1, 1, "same")
    assert easel.present() == ""


def test_a_colour_is_sent_once_and_moves_are_short(program):
    easel = Easel(program, "blocks", "256")
    easel.colour(2, 0xFF0000)
    easel.present()
    for row in range(3):
        easel.paint(4, row, [2, 2, WHITE, 0, 0, 0, WHITE])
    white = "\x1b[48;5;231m\x1b[;7H \x1b[3C " + "\n\x1b[5D \x1b[3C " * 2
    assert easel.present() == white + "\x1b[48;5;196m\x1b[;5H  " + "\n\b\b  " * 2


@pytest.mark.parametrize("look", LOOKS)
def test_the_cursor_is_placed_afresh_where_terminals_disagree(program, look):
    """After the last column, and after a character whose width is in doubt."""
    easel = Easel(program, look, "256")
    easel.present()
    for y in range(2 * program["canvas_cell_height"]):
        easel.paint(23, y, [WHITE])
    assert easel.present().endswith("\x1b[;24H \x1b[2;24H ")
    easel.write(21, 3, "é─x")
    easel.write(23, 4, "y")
    assert easel.present().endswith("\x1b[4;22Hé\x1b[4;23H─x\x1b[5;24Hy")


def test_text_stays_text(program):
    easel = Easel(program, "blocks", "256")
    easel.present()
    assert easel.write(0, 0, "a\x1b[2J\x07\x7f\x9b\rb") == 10
    assert easel.write(0, 1, "e\u0301\u202e日本!") == 6
    easel.write(21, 2, "語語")
    easel.write(-1, 3, "語x")
    easel.present()
    lines = [line.rstrip() for line in easel.display.text.split("\n")]
    assert lines[:4] == ["a [2J    b", "e日本!", " " * 21 + "語", " x"]


@pytest.mark.parametrize(
    ("depth", "ink", "paper", "cell"),
    [
        ("16", 0x101010, 0x000000, ("x", "brightblack", "black")),
        ("none", 0x000000, 0xFFFFFF, ("x", "default", "reversed")),
        ("none", 0xFFFFFF, 0xCCCCCC, ("x", "default", "default")),
    ],
)
def test_text_can_be_read_with_few_colours(program, depth, ink, paper, cell):
    easel = Easel(program, "pixels", depth)
    easel.colour(2, ink)
    easel.colour(3, paper)
    easel.write(0, 0, "x", 2, 3)
    easel.present()
    assert easel.cell(0, 0) == cell
