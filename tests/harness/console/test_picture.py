"""Screenshots, read back with Pillow's decoders."""

import random
import string

import pytest
from PIL import Image, ImageSequence

from harness.console import glyphs
from harness.console.picture import Animation, render, save_png
from harness.console.screen import Screen
from harness.errors import UsageError

RED, BLUE = (200, 0, 0), (0, 0, 100)
RED_ON_BLUE = "\x1b[38;2;200;0;0;48;2;0;0;100m"


def drawn(text, columns=1, rows=1):
    screen = Screen(columns, rows)
    screen.feed((RED_ON_BLUE + text).encode())
    return screen


def inked(text, columns=1, rows=1):
    picture = render(drawn(text, columns, rows))
    places = [(x, y) for x in range(picture.width) for y in range(picture.height)]
    return {place for place in places if picture.getpixel(place) == RED}


def area(xs, ys):
    return {(x, y) for x in xs for y in ys}


def played(path):
    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        return [(f.convert("RGB"), f.info["duration"]) for f in ImageSequence.Iterator(gif)]


@pytest.mark.parametrize(
    "glyph, pixels",
    [
        (" ", set()),
        ("█", area(range(8), range(16))),
        ("▀", area(range(8), range(8))),
        ("▄", area(range(8), range(8, 16))),
        ("▐", area(range(4, 8), range(16))),
        ("▎", area(range(2), range(16))),
        ("▚", area(range(4), range(8)) | area(range(4, 8), range(8, 16))),
        ("═", area(range(8), [6, 8])),
        ("└", area([3], range(8)) | area(range(3, 8), [7])),
        ("⢁", area([1, 2], [1, 2]) | area([5, 6], [13, 14])),
        ("\x1b[4m ", area(range(8), [13])),
    ],
)
def test_shapes(glyph, pixels):
    assert inked(glyph) == pixels


def test_a_shade_mixes_ink_and_paper():
    mixes = [render(drawn(glyph)).getcolors() for glyph in "░▒▓"]
    assert mixes == [[(128, (50, 0, 75))], [(128, (100, 0, 50))], [(128, (150, 0, 25))]]


@pytest.mark.parametrize("box, rings", [("┌─┐│ │└─┘", 1), ("╭─╮│ │╰─╯", 1), ("╔═╗║ ║╚═╝", 2)])
def test_boxes_are_closed_rings(box, rings):
    pixels = inked(box, 3, 3)
    near = {(x, y): area(range(x - 1, x + 2), range(y - 1, y + 2)) & pixels for x, y in pixels}
    assert all(len(touching) >= 3 for touching in near.values())
    for _ in range(rings):
        reached = {pixels.pop()}
        while reached:
            reached = set().union(*map(near.get, reached)) & pixels
            pixels -= reached
    assert not pixels


def test_every_character_has_a_shape_of_its_own():
    characters = string.ascii_letters + string.digits + string.punctuation + " éÉèñçïß←↑→↓►◄▪·日"
    characters += "".join(map(chr, range(0x2500, 0x25A0)))
    assert len({glyphs.mask(char).tobytes() for char in characters}) == len(characters)


def test_a_png_holds_each_cell_in_its_place(tmp_path):
    save_png(drawn("\x1b[2;3H▀", 4, 2), tmp_path / "shot")
    with Image.open(tmp_path / "shot") as picture:
        assert (picture.format, picture.size) == ("PNG", (32, 32))
        assert picture.getbbox() == (16, 16, 24, 32)
        assert [picture.getpixel((16, y)) for y in (23, 24)] == [RED, BLUE]


def test_an_animation_keeps_every_third_frame_exactly_and_the_last(tmp_path):
    chance, screen, animation, expected = random.Random(1), Screen(12, 6), Animation(), []
    for frame in range(62):
        for _ in range(2):
            place = f"{chance.randrange(6)};{chance.randrange(12)}H"
            ink, paper = chance.randrange(256), chance.randrange(256)
            screen.feed(f"\x1b[{place}\x1b[38;5;{ink};48;5;{paper}m{chance.choice('▀▒a')}".encode())
        animation.add(screen, 1 / 60)
        if frame % 3 == 0:
            expected.append((render(screen), 50))
    animation.save(tmp_path / "run.gif")
    pictures = [(picture.tobytes(), delay) for picture, delay in played(tmp_path / "run.gif")]
    expected.append((render(screen), 1000))
    assert pictures == [(picture.tobytes(), delay) for picture, delay in expected]


def test_equal_frames_merge_and_a_resize_widens_the_picture(tmp_path):
    screen, animation = drawn("█", 2, 1), Animation()
    for _ in range(90):
        animation.add(screen, 1 / 60)
    screen.resize(3, 2)
    screen.feed("\x1b[2J\x1b[2;3H█".encode())
    animation.add(screen, 0.5)
    screen.resize(1, 1)
    animation.add(screen, 2)
    animation.save(tmp_path / "run.gif")
    frames = played(tmp_path / "run.gif")
    assert [delay for _, delay in frames] == [1500, 500, 2000]
    assert [picture.getpixel((0, 0)) for picture, _ in frames] == [RED, BLUE, BLUE]
    assert [picture.getpixel((23, 31)) for picture, _ in frames[1:]] == [RED, (0, 0, 0)]


def test_what_cannot_be_saved_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="cannot write"):
        save_png(drawn(""), tmp_path / "absent" / "shot.png")
    with pytest.raises(UsageError, match="at least one frame"):
        Animation().save(tmp_path / "run.gif")
