"""Those of the kernel's routines that touch no port, called through the harness."""

import math
import struct

import pytest

import harness
from tests.support.qemu import KERNEL

pytestmark = pytest.mark.asm(str(KERNEL), strict=True)

PRESSED, RELEASED = 1, 3
UP, SHIFT, CTRL = 128, 1, 4
WIDTH, HEIGHT = 320, 200


def type_codes(program, codes):
    """The (key, action, modifiers, character) events of a tick in which these bytes came."""
    for code in bytes.fromhex(codes):
        program.call("keyboard_decode", al=code)
    program.call("platform_read_keys")
    return list(struct.iter_unpack("4B", program.read("key_events")))[: program["key_event_count"]]


@pytest.mark.parametrize(
    ("codes", "events"),
    [
        ("11 11 11 91", [(ord("w"), PRESSED, 0, ord("w")), (ord("w"), RELEASED, 0, ord("w"))]),
        ("9c", []),  # the loader's Enter comes up
        ("1c", [(13, PRESSED, 0, 0)]),
        ("e0 48 e0 c8", [(UP, PRESSED, 0, 0), (UP, RELEASED, 0, 0)]),
        ("e0 2a e0 48 e0 36", [(UP, PRESSED, 0, 0)]),  # with Num Lock
        ("2a 10", [(ord("q"), PRESSED, SHIFT, 0)]),
        ("e0 1d 10", [(ord("q"), PRESSED, CTRL, 0)]),
        ("e0 2e e0 ae e0 30 e0 19 e0 10", []),  # volume and tracks, with the codes of letters
        ("2e e0 ae 2e", [(ord("c"), PRESSED, 0, ord("c"))]),  # nor do they release a letter
        ("e0 1c", [(13, PRESSED, 0, 0)]),
        ("fa 3b bb 00 ff", []),  # an acknowledgement, F1, and overruns
    ],
)
def test_scan_codes(program, codes, events):
    assert type_codes(program, codes) == events


def test_a_tap_within_a_frame_is_held_for_one_tick(program):
    type_codes(program, "e0 48 e0 c8")
    assert program.call("key_is_held", UP).eax == 1
    type_codes(program, "")
    assert program.call("key_is_held", UP).eax == 0


def test_the_ring_of_events_wraps(program):
    for _ in range(7):
        assert len(type_codes(program, "11 91 " * 20)) == 40


def test_ticks_follow_the_clock_and_a_long_stall_is_forgiven(program):
    program.replace("serial_line", lambda *_: 0)
    program["next_report_ns"] = 10**9
    ticks = 0
    for milliseconds in range(100, 1001, 100):
        program["milliseconds"] = milliseconds
        ticks += program.call("platform_sleep").eax
    assert ticks == 60
    program["milliseconds"], program["frames_presented"] = 60_000, 42
    assert program.call("platform_sleep").eax == program["MAX_TICKS_DUE"]
    assert program.string("fps_line") == "fps 42"


def test_text_lies_over_the_canvas_and_is_clipped(program):
    program.write("canvas", struct.pack("<H", 7) * WIDTH * HEIGHT)
    style = 1 | 2 << 16
    program.call("text_put", 51, 24, "Té!", style)
    program.call("text_put", 0, 25, "below", style)
    program.call("text_put", harness.i32(-5), 0, "left", style)
    program.call("frame_compose")
    program.call("frame_narrow")
    frame = program.read("narrow_frame")
    rows = [frame[y * WIDTH + 305 : (y + 1) * WIDTH - 1] for y in range(192, 200)]
    assert [row.translate(b"?#.????-".ljust(256)).decode() for row in rows] == [
        "-............-",
        "-#####..###..-",
        "-..#...#...#.-",
        "-..#......#..-",
        "-..#.....#...-",
        "-..#.........-",
        "-..#.....#...-",
        "-............-",
    ]
    assert frame.count(7) == WIDTH * HEIGHT - 2 * 6 * 8

    program.call("text_glyph", 51, 24, 0, style)
    assert program.array("letters", "Letter")[-2].glyph == 0
    program.call("text_clear")
    assert not any(program.read("letters"))


def describe_framebuffer(program, width, height, pitch, depth, channels, kind=1):
    info = program.struct("boot_info", "BootInfo")
    info.update({"flags": 1 << 12, "width": width, "height": height, "pitch": pitch})
    info.update({"depth": depth, "kind": kind, "channels": bytes(channels)})


@pytest.mark.parametrize(
    ("size", "depth", "channels", "orange"),
    [
        ((640, 480), 32, (16, 8, 8, 8, 0, 8), "1080fc00"),
        ((1024, 768), 32, (0, 8, 8, 8, 16, 8), "fc801000"),
        ((800, 600), 24, (16, 8, 8, 8, 0, 8), "1080fc"),
        ((320, 200), 16, (11, 5, 5, 6, 0, 5), "02fc"),
        ((640, 400), 15, (10, 5, 5, 5, 0, 5), "027e"),
    ],
)
def test_a_framebuffer_gets_the_picture_enlarged_and_centred(
    program, size, depth, channels, orange
):
    (width, height), pixel = size, bytes.fromhex(orange)
    pitch = width * len(pixel) + 24
    describe_framebuffer(program, width, height, pitch, depth, channels)
    memory = program.allocate(pitch * height)
    assert program.call("framebuffer_measure", memory).eax == 1
    program["uses_framebuffer"] = 1
    program.call("palette_set", 8191, 0xFC8010)
    program.write("canvas", struct.pack("<H", 8191) * WIDTH * HEIGHT)
    program.call("platform_present", strict=False)

    scale = min(width // WIDTH, height // HEIGHT)
    line = (bytes((width - scale * WIDTH) // 2 * len(pixel)) + pixel * scale * WIDTH).ljust(
        pitch, b"\0"
    )
    margin = bytes((height - scale * HEIGHT) // 2 * pitch)
    assert program.read(memory, pitch * height) == margin + line * scale * HEIGHT + margin


@pytest.mark.parametrize(("width", "height", "kind"), [(80, 25, 2), (640, 480, 0), (300, 200, 1)])
def test_text_indexed_and_tiny_framebuffers_are_left_to_the_vga(program, width, height, kind):
    describe_framebuffer(program, width, height, 4 * width, 32, bytes(6), kind)
    assert program.call("framebuffer_start").eax == 0


def test_a_palette_of_thousands_is_shown_in_256_colours(program):
    hues = [(255, 40, 40), (200, 160, 90), (90, 200, 255), (128, 128, 128)]
    colours = [tuple(part * level // 255 for part in hue) for hue in hues for level in range(256)]
    entries = b"".join(bytes([*colour[::-1], 0]) for colour in colours * 8)
    program.write("entry_colours", entries)
    program.call("palette_set", 8191, int.from_bytes(colours[-1]))
    program.call("palette_reduce", strict=False)
    program.write("frame", struct.pack("<8192H", *range(8192)).ljust(2 * WIDTH * HEIGHT, b"\0"))
    program.call("frame_narrow", strict=False)

    shown = [entry[2::-1] for entry in struct.iter_unpack("4B", program.read("screen_colours"))]
    pixels = program.read("narrow_frame", 8192)
    assert max(map(math.dist, colours * 8, (shown[pixel] for pixel in pixels))) < 10


def move_mouse(program, packets):
    """The (key, action, column, row) events of a tick in which these bytes came."""
    for byte in bytes.fromhex(packets):
        program.call("mouse_queue", al=byte)
    keys = type_codes(program, "")
    places = struct.iter_unpack("2H", program.read("pointer_places"))
    return [key[:2] + place for key, place in zip(keys, places, strict=False)]


def test_the_mouse_s_packets(program):
    left, right, wheel_up = 132, 134, 136
    assert move_mouse(program, "09 00 00 08 00 00") == []  # it is off
    program.call("pointer_set_mode", program["POINTER_LOOK"])
    assert move_mouse(program, "00 29 06 fa c8 7f 7f 0a") == [  # a stray byte, and an overflow
        (left, PRESSED, 0, 0),
        (left, RELEASED, 0, 0),
    ]
    assert program.read("pointer_turn_right") == struct.pack("i", 6 * 42)
    assert program.read("pointer_turn_up") == struct.pack("i", -6 * 42)
    program["has_wheel"] = 1
    assert move_mouse(program, "00 00 fe") == [(right, PRESSED, 0, 0)] + [(wheel_up, 1, 0, 0)] * 2


def test_the_pointer_stays_on_the_screen_and_is_drawn_there(program):
    program.call("pointer_set_mode", program["POINTER_CURSOR"])
    assert move_mouse(program, "18 f0 10") == []
    assert move_mouse(program, "28 0c f0 28 ff 01 28 ff 01") == [
        (135, 4, 2, 2),
        (135, 4, 44, 24),
        (135, 4, 52, 24),
    ]
    program["darkest_entry"] = 9
    program.call("cursor_draw")
    assert program.read("frame").rstrip(b"\0")[-4:] == b"\0\0\0\x09"


def test_a_key_with_ctrl_is_not_held(program):
    assert type_codes(program, "1d 1f") == [(ord("s"), PRESSED, CTRL, 0)]
    assert program.call("key_is_held", ord("s")).eax == 0
