"""Our own disk: its slots through a cut in power, and a world kept on it in QEMU."""

import subprocess

import pytest

import harness
from harness.model.voxel.world import Block
from tests.support import ROOT, need
from tests.support.pty import VOXEL, Terminal, symbols
from tests.support.qemu import KERNEL, Pc, ata_drive
from tests.support.worlds import BLANK_DISK, FIRST_SLOT, SECTOR, SLOT_BYTES, decode, on_disk

ABSENT, BAD_DISK, CHANGED, DAMAGED = -2, -5, -5000, -5002


class Machine:
    """The kernel's routines over a disk in memory, whose power fails after so many sectors."""

    def __init__(self):
        self.program = harness.load(KERNEL)
        self._fresh = self.program.snapshot()
        self.image, self.power = bytearray(BLANK_DISK), None

    def boot(self):
        """Returns whether rescued changes are offered."""
        self.program.restore(self._fresh)
        self.program.replace("disk_read", self._read)
        self.program.replace("disk_write", self._write)
        self.power = None
        return self.program.call("document_open").eax

    def _read(self, sector, count, buffer):
        self.program.write(buffer, self.image[sector * SECTOR :][: count * SECTOR])
        return 0

    def _write(self, sector, count, buffer):
        for number in reversed(range(count)):  # a drive may take them in any order
            if self.power == 0:
                return BAD_DISK
            self.power = self.power and self.power - 1
            start = (sector + number) * SECTOR
            self.image[start : start + SECTOR] = self.program.read(buffer + number * SECTOR, SECTOR)
        return 0

    def result(self, routine, *arguments):
        return (self.program.call(routine, *arguments).eax + 2**31) % 2**32 - 2**31

    def save(self, data):
        return self.result("document_save", data, len(data))

    def rescue(self, data):
        assert self.result("document_rescue", bytearray(200), data, len(data)) == 0

    def read(self, routine="storage_read"):
        room = bytearray(4096)
        length = self.result(routine, 0, room, len(room))
        return length if length < 0 else bytes(room[:length])


@pytest.fixture
def machine():
    machine = Machine()
    machine.boot()
    return machine


def test_a_cut_in_power_at_any_sector_leaves_the_old_or_the_new(machine):
    old = ABSENT
    for new in b"first" * 300, b"second" * 200, b"third" * 250, b"4" * 1100:
        before = bytes(machine.image)
        for power in range(5):  # three sectors of contents, then the record
            machine.image[:], machine.power = before, power
            assert machine.save(new) == (0 if power == 4 else BAD_DISK)
            machine.boot()
            assert machine.read() == (new if power == 4 else old)
        assert on_disk(machine.image) == new
        old = new


def test_a_damaged_slot_gives_way_to_the_one_before_and_then_is_refused(machine):
    machine.save(b"old")
    machine.save(b"new")
    for slot, expected in (0, b"old"), (1, DAMAGED):
        machine.image[FIRST_SLOT + slot * SLOT_BYTES + SECTOR] ^= 1
        assert machine.read() == expected


def test_rescued_changes_are_offered_until_they_are_saved_or_given_up(machine):
    machine.save(b"saved")
    machine.rescue(b"changed")
    assert machine.boot() == 1
    assert (machine.read(), machine.read("document_read_rescued")) == (b"saved", b"changed")
    machine.program.call("rescue_withdraw")  # quitting does not drop those of an earlier boot
    assert machine.boot() == 1
    machine.rescue(b"again")
    machine.program.call("rescue_withdraw")
    assert machine.boot() == 0
    machine.rescue(b"and again")
    machine.save(b"saved again")
    assert machine.boot() == 0


def test_a_save_from_elsewhere_is_noticed(machine):
    other = Machine()
    other.image = machine.image
    other.boot()
    other.save(b"theirs")
    assert (machine.save(b"ours"), machine.read()) == (CHANGED, b"theirs")
    assert (machine.save(b"ours"), machine.read()) == (0, b"ours")


def shows(pc, notice):
    pc.until(lambda: pc.memory("notice").startswith(notice.encode()))


def with_ctrl(pc, key):
    pc.keys(("ctrl", True), (key, True), (key, False), ("ctrl", False))


def lamps(blocks):
    return blocks.count(Block.LAMP)


def build_with_the_mouse(pc):
    """Click through the splash, look down, roll to the last block and place one."""
    pc.until(lambda: pc["key_clock"])
    pc.click("left")
    pc.until(lambda: pc.memory("game")[symbols(KERNEL)["Game.mode"][0]])
    pc.move_mouse(right=60, down=120)
    pc.ticks(3)
    pc.click("wheel-up")
    pc.click("right")
    pc.until(lambda: lamps(pc.memory("world")))


@pytest.mark.system
def test_a_world_built_with_the_mouse_is_there_at_the_next_boot_and_in_a_terminal(tmp_path):
    disk, foreign = tmp_path / "my.disk", tmp_path / "foreign"
    subprocess.run([need("make"), "-s", f"DISK={disk}", disk], cwd=ROOT, check=True)
    assert disk.read_bytes() == BLANK_DISK
    foreign.write_bytes(b"X" + BLANK_DISK[1:])
    options = "-kernel", KERNEL, "-m", 4, *ata_drive(foreign, 0), *ata_drive(disk, 3)

    with Pc(*options) as pc:
        build_with_the_mouse(pc)
        with_ctrl(pc, "s")
        shows(pc, "Saved")
        saved = decode(on_disk(disk.read_bytes()))
        assert (lamps(saved.blocks), saved.yaw, saved.pitch) == (1, 60 * 42, -120 * 42)
        pc.click("right")
        pc.until(lambda: on_disk(disk.read_bytes(), slots=(2, 3)))  # and the power is cut

    with Pc(*options) as pc:
        pc.until(lambda: pc["key_clock"])
        assert pc.memory("world") == saved.blocks
        pc.tap("y")
        shows(pc, "Restored")
        with_ctrl(pc, "c")
        pc.tap("y")
        pc.expect("The game has ended")
    assert foreign.read_bytes() == b"X" + BLANK_DISK[1:]

    with Terminal([VOXEL, disk]) as terminal:
        terminal.expect("in your world")
        assert lamps(terminal.memory("world")) == 2


@pytest.mark.system
def test_with_no_disk_of_ours_it_says_so_and_writes_nothing(tmp_path):
    foreign = tmp_path / "foreign"
    foreign.write_bytes(bytes(len(BLANK_DISK)))
    with Pc("-kernel", KERNEL, *ata_drive(foreign)) as pc:
        shows(pc, "No disk for the world: nothing will be kept")
        build_with_the_mouse(pc)
        with_ctrl(pc, "s")
        shows(pc, "Not saved: there is no disk")
    assert not any(foreign.read_bytes())
