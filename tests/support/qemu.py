"""Boot a PC in QEMU with software emulation, type on its keyboard and look at its screen.

with Pc("-kernel", KERNEL) as pc:
    pc.expect("fps")
    pc.tap("ret")
    pc.until(lambda: pc.screen().getpixel((0, 0)) != (0, 0, 0))
"""

import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from PIL import Image

from tests.support import ROOT, need
from tests.support.pty import symbols

KERNEL = ROOT / "build" / "voxel.kernel"
RAYCASTER_KERNEL = ROOT / "build" / "baremetal.kernel"
PATIENCE = 90  # seconds


def ata_drive(path, index=0):
    """QEMU's options for a disk image."""
    return ["-drive", f"file={path},format=raw,if=ide,index={index}"]


class Pc:
    """A machine with no network, driven over QMP on QEMU's standard input and output."""

    def __init__(self, *options, kernel=KERNEL):
        self.kernel = kernel  # whose variables are read
        self._temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self._temporary.name)
        (self.folder / "serial").touch()
        command = [need("qemu-system-x86_64"), "-accel", "tcg", "-nic", "none", "-no-reboot"]
        command += ["-display", "none", "-qmp", "stdio", "-serial", f"file:{self.folder}/serial"]
        self.process = subprocess.Popen(
            [*command, *map(str, options)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.command("qmp_capabilities")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self._temporary.cleanup()

    def command(self, name, **arguments):
        print(json.dumps({"execute": name, "arguments": arguments}), file=self.process.stdin)
        self.process.stdin.flush()
        for line in self.process.stdout:
            answer = json.loads(line)
            assert "error" not in answer, answer
            if "return" in answer:
                return answer["return"]
        raise AssertionError(f"the machine reset or QEMU ended; COM1 said {self.serial!r}")

    def until(self, condition):
        """Wait until the condition gives something true, and return that."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.process.poll() is None, f"the machine reset; COM1 said {self.serial!r}"
            assert time.monotonic() < deadline, f"timed out; COM1 said {self.serial[-500:]!r}"
            time.sleep(0.02)
        return result

    @property
    def serial(self):
        return (self.folder / "serial").read_text(errors="replace")

    def expect(self, pattern):
        """Wait for a regular expression to appear on COM1, and return its match."""
        return self.until(lambda: re.search(pattern, self.serial))

    @property
    def fps_reports(self):
        return [int(count) for count in re.findall(r"fps (\d+)\n", self.serial)]

    def keys(self, *changes):
        """Send (key, is down) pairs at once, by QEMU's names for keys."""
        events = [
            {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
            for key, down in changes
        ]
        self.command("input-send-event", events=events)

    def tap(self, key):
        self.keys((key, True), (key, False))

    def move_mouse(self, right=0, down=0):
        events = [
            {"type": "rel", "data": {"axis": axis, "value": counts}}
            for axis, counts in [("x", right), ("y", down)]
        ]
        self.command("input-send-event", events=events)

    def button(self, name, down):
        """By QEMU's names: left, right, middle, wheel-up and wheel-down."""
        event = {"type": "btn", "data": {"down": down, "button": name}}
        self.command("input-send-event", events=[event])

    def click(self, name):
        self.button(name, True)
        self.button(name, False)

    def screen(self):
        self.command("screendump", filename=str(self.folder / "screen"))
        with Image.open(self.folder / "screen") as picture:
            return picture.convert("RGB")

    def read(self, address, size):
        self.command("pmemsave", val=address, size=size, filename=str(self.folder / "memory"))
        return (self.folder / "memory").read_bytes()

    def memory(self, name):
        """The bytes of a variable of the kernel."""
        return self.read(*symbols(self.kernel)[name])

    def __getitem__(self, name):
        return int.from_bytes(self.memory(name), "little")

    def ticks(self, count):
        """Let the kernel read the keyboard that many more times."""
        last = self["key_clock"] + count
        self.until(lambda: self["key_clock"] >= last)
