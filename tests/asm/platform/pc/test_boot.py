"""The kernel on QEMU's PC: booting, the screen, the keyboard, the clock and faults."""

import re
import shlex
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from PIL import Image, ImageChops, ImageStat

from harness.model.voxel import picture
from harness.model.voxel.heading import DEGREE
from harness.model.voxel.player import TURN_SPEED
from harness.model.voxel.state import read_art, read_player
from harness.model.voxel.world import Block, World
from tests.support import ROOT, need
from tests.support.gdb import run_gdb
from tests.support.pty import symbols
from tests.support.qemu import KERNEL, RAYCASTER_KERNEL, Pc

WIDTH, HEIGHT = 320, 200
LABEL_ROWS = 8  # the text at the top is not in the model
FIRMWARE = [
    "/usr/share/OVMF/OVMF_CODE.fd",
    "/usr/share/OVMF/OVMF_CODE_4M.fd",
    "/usr/share/edk2/ovmf/OVMF_CODE.fd",
]


def constant(name):
    return symbols(KERNEL)[name][0]


def player_of(pc):
    return read_player(pc.memory, constant)


def mode_of(pc):
    return pc.memory("game")[constant("Game.mode")]


def six_bits(image):
    return image.point(lambda channel: channel & 0xFC)


def shown(pc):
    """The game's picture, cut from the screen and brought back to its own size."""
    screen = pc.screen()
    scale = min(screen.width // WIDTH, screen.height // HEIGHT)
    left, top = (screen.width - scale * WIDTH) // 2, (screen.height - scale * HEIGHT) // 2
    box = (left, top, left + scale * WIDTH, top + scale * HEIGHT)
    return six_bits(screen.resize((WIDTH, HEIGHT), Image.Resampling.NEAREST, box))


def below_labels(image):
    return image.crop((0, LABEL_ROWS, WIDTH, HEIGHT)).tobytes()


def await_frame(pc, player, chosen=Block.DIRT):
    """Wait until the screen is the model's frame, pixel for pixel, and return it."""
    art = read_art(pc.memory)
    frame = picture.draw(player, art, WIDTH, HEIGHT, chosen)
    wanted = Image.new("RGB", (WIDTH, HEIGHT))
    wanted.putdata([art.rgb(colour) for row in frame for colour in row])
    pc.until(lambda: below_labels(shown(pc)) == below_labels(wanted))
    return wanted


def await_kernel_s_frame(pc, tolerance=0):
    """Wait until the screen is the kernel's frame in its palette's colours, or near enough."""

    def error():
        colours = [entry[2::-1] for entry in struct.iter_unpack("4B", pc.memory("entry_colours"))]
        wanted = Image.new("RGB", (WIDTH, HEIGHT))
        frame = memoryview(pc.memory("frame")).cast("H")
        wanted.putdata([colours[index] for index in frame])
        return max(ImageStat.Stat(ImageChops.difference(shown(pc), six_bits(wanted))).mean)

    pc.expect("fps")
    pc.until(lambda: error() <= tolerance)


def settled_screen(pc):
    """VOXEL's picture, once it has drawn the latest change."""
    pc.until(lambda: pc.memory("game_shown") == pc.memory("game"))
    pc.ticks(1)
    await_kernel_s_frame(pc)
    return shown(pc)


def start_playing(pc):
    pc.expect(r"fps \d+")
    pc.tap("ret")
    pc.until(lambda: mode_of(pc) == constant("MODE_PLAY"))
    pc.ticks(1)


def tap(pc, key):
    """Tap, and wait for the game to have taken it."""
    pc.tap(key)
    pc.until(lambda: not any(pc.memory("scan_down")))
    pc.ticks(3)


def look_down(pc):
    pc.move_mouse(down=125)
    pc.until(lambda: player_of(pc).pitch < -20 * DEGREE)


def build_and_remove(pc):
    """Look at the grass, place a brick, see it and its shadow, and take it away."""
    start_playing(pc)
    look_down(pc)
    tap(pc, "3")
    player = player_of(pc)
    assert player.world.blocks == World().blocks
    before = settled_screen(pc)

    tap(pc, "q")
    x, y, z = cell = player.aim().front
    player.place(Block.BRICK)
    assert player_of(pc).world[cell] == Block.BRICK
    after = await_frame(pc, player, Block.BRICK)

    view = picture.View(player, read_art(pc.memory), WIDTH, HEIGHT)
    bricks, shadows = [], []
    for spot in ((column, row) for column in range(120, 200) for row in range(60, 130)):
        hit = player.look_along(view.direction(*spot))
        if hit and hit.cell == cell:
            bricks.append(after.getpixel(spot))
        elif hit and hit.cell == (x - 1, y - 1, z):
            shadows.append(after.getpixel(spot)[1] / before.getpixel(spot)[1])
    assert sum(red > green for red, green, _ in bricks) > len(bricks) / 2 > 100
    assert sum(ratio < 0.7 for ratio in shadows) > 20

    tap(pc, "e")
    pc.until(lambda: below_labels(shown(pc)) == below_labels(before))


@pytest.mark.system
def test_a_block_is_placed_with_its_shadow_and_removed(pc):
    build_and_remove(pc)


@pytest.fixture(scope="module")
def image():
    for program in "grub-mkrescue", "xorriso", "mformat":
        need(program)
    subprocess.run(["make", "-s", "iso"], cwd=ROOT, check=True)
    return ROOT / "build" / "voxel.iso"


def uefi():
    path = next((path for path in FIRMWARE if Path(path).exists()), None) or need("OVMF")
    return ["-drive", f"if=pflash,format=raw,readonly=on,file={path}"]


def usb_stick(image):
    drive = f"if=none,id=stick,format=raw,readonly=on,file={image}"
    return ["-drive", drive, "-device", "qemu-xhci", "-device", "usb-storage,drive=stick"]


def choose_in_grub(pc, hotkey):
    """Nothing says when the menu is up, so press its key until the kernel speaks."""
    pc.until(lambda: pc.tap(hotkey) or time.sleep(0.2) or "fps" in pc.serial)


@pytest.mark.parametrize(
    ("firmware", "hotkey", "kernel"),
    [
        pytest.param("bios", "1", KERNEL, marks=pytest.mark.system),
        pytest.param("bios", "2", RAYCASTER_KERNEL, marks=pytest.mark.system),
        pytest.param("uefi", "1", KERNEL, marks=pytest.mark.system),
        pytest.param("uefi", "2", RAYCASTER_KERNEL, marks=pytest.mark.exhaustive),
    ],
    ids=["bios-voxel", "bios-raycaster", "uefi-voxel", "uefi-raycaster"],
)
def test_the_image_offers_both_games_from_a_disc_or_a_usb_stick(image, firmware, hotkey, kernel):
    options = ["-cdrom", image] if firmware == "bios" else [*uefi(), *usb_stick(image)]
    with Pc(*options, kernel=kernel) as pc:
        choose_in_grub(pc, hotkey)
        await_kernel_s_frame(pc)
        assert pc["uses_framebuffer"] == (firmware == "uefi" or kernel == RAYCASTER_KERNEL)
        if kernel == KERNEL:  # The firmware must leave the keyboard and the mouse working.
            start_playing(pc)
            look_down(pc)


@pytest.mark.system
@pytest.mark.parametrize(("adapter", "tolerance"), [("std", 0), ("cirrus", 8)])
def test_the_raycaster_is_played_to_a_kill(adapter, tolerance):
    """QEMU's standard adapter shows true colour, and its Cirrus the 256 colours of a VGA."""
    with Pc("-kernel", RAYCASTER_KERNEL, "-m", 16, "-vga", adapter, kernel=RAYCASTER_KERNEL) as pc:
        await_kernel_s_frame(pc, tolerance)
        pc.tap("6")  # in this level an enemy stands straight ahead
        pc.tap("ret")
        pc.until(lambda: pc.click("left") or pc["enemies_dead"])


@pytest.fixture
def pc():
    with Pc("-kernel", KERNEL, "-m", 4) as machine:
        yield machine


def test_keys_the_clock_and_the_count_of_frames(pc):
    pc.expect(r"fps 1\n")  # the splash, drawn once
    pc.keys(("ret", False))  # the Enter that chose GRUB's entry comes up
    pc.expect(r"fps 0\n")
    assert mode_of(pc) == constant("MODE_SPLASH")

    start_playing(pc)
    for _ in range(3):  # both halves of a tap arrive within one frame
        yaw = player_of(pc).yaw
        tap(pc, "right")
        turned = player_of(pc).yaw
        assert turned > yaw
        pc.ticks(5)
        assert player_of(pc).yaw == turned

    pc.keys(("f", True), ("f", True), ("f", False))  # the second is an auto-repeat
    pc.until(lambda: player_of(pc).flying)
    pc.ticks(5)
    assert player_of(pc).flying

    reports = len(pc.fps_reports)
    pc.until(lambda: pc.fps_reports[reports:][-1:] == [0])
    assert sum(pc.fps_reports) == pc["frames_counted"]

    pc.keys(("ctrl", True), ("c", True))
    pc.expect("The game has ended")


def test_turning_keeps_time_when_frames_are_slow():
    """Here the CPU runs 31 million instructions in each second of the machine's time."""
    with Pc("-kernel", KERNEL, "-icount", "shift=5,sleep=off") as pc:
        start_playing(pc)
        pc.keys(("right", True))
        pc.until(lambda: player_of(pc).yaw)

        def sample():
            pc.ticks(100)
            pc.command("stop")
            values = pc["milliseconds"], pc["key_clock"], pc["frames_counted"], player_of(pc).yaw
            pc.command("cont")
            return values

        milliseconds, ticks, frames, yaw = (b - a for a, b in zip(sample(), sample(), strict=True))
    assert frames < ticks / 5
    assert ticks == pytest.approx(milliseconds * 60 / 1000, abs=20)
    assert yaw % (360 * DEGREE) in {
        (ticks + slip) * TURN_SPEED % (360 * DEGREE) for slip in (-1, 0, 1)
    }


def read_message(pc, row):
    """A row of text, recognised on the screen by the kernel's own letters."""
    sheet, screen = pc.memory("font_sheet"), shown(pc)
    letters = {}
    for code in range(96):
        first = code // 16 * 8 * 96 + code % 16 * 6
        shape = tuple(sheet[first + y * 96 + x] == ord("#") for y in range(8) for x in range(6))
        letters[shape] = chr(32 + code)
    text = ""
    for left in range(0, WIDTH - 6, 6):
        spots = ((left + x, row * 8 + y) for y in range(8) for x in range(6))
        text += letters.get(tuple(screen.getpixel(spot)[1] > 128 for spot in spots), "?")
    return text.strip()


@pytest.mark.parametrize(
    ("code", "offset", "name"),
    [
        ("0f0b", 0, "invalid opcode"),  # ud2
        ("31c9 f7f1", 2, "divide error"),  # xor ecx, ecx; div ecx
        ("bc00000001 50", 5, "page fault"),  # mov esp, 16 MB; push rax
    ],
)
def test_an_exception_is_named_on_the_screen(tmp_path, code, offset, name):
    broken = Path(shutil.copy(KERNEL, tmp_path))
    with broken.open("r+b") as file:
        file.seek(next(ELFFile(file).address_offsets(constant("voxel_init"))))
        file.write(bytes.fromhex(code))
    message = f"CPU exception: {name} at {constant('voxel_init') + offset:#x}"
    with Pc("-kernel", broken) as pc:
        pc.expect(message)
        pc.until(lambda: read_message(pc, 11) == message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-cpu", "qemu32"], "This is a 32-bit CPU"),
        (["-cpu", "486"], "This is a 32-bit CPU"),
        (["-m", "3"], "There is too little memory"),
    ],
)
def test_an_unfit_machine_is_told_why(options, message):
    with Pc("-kernel", KERNEL, *options) as pc:
        pc.until(lambda: pc.read(0xB8000, 160)[::2].startswith(message.encode()))


def test_a_backtrace_in_gdb_ends_at_the_entry():
    qemu = [need("qemu-system-x86_64"), "-kernel", str(KERNEL), "-nic", "none", "-display", "none"]
    target = f"target remote | exec {shlex.join(qemu)} -S -gdb stdio"
    gdb = [need("gdb"), "-nx", "-batch", KERNEL]
    said = run_gdb(gdb, target, "hbreak game_main", "continue", "backtrace 5", "kill")
    assert re.findall(r"^#\d.* (\S+) \(\)", said, re.MULTILINE) == ["game_main", "boot"]
    assert "symtab" not in said
