"""Drive a native process in a real pseudo-terminal, or in tmux.

    with Terminal([GAME], size=(80, 24)) as terminal:
        terminal.expect("PRESS ANY KEY")
        terminal.send("\r")
        terminal.until(lambda: terminal["tick_count"] > 0)

Nothing is read unless a test is waiting, so a test that only sleeps is a stalled reader.
"""

import contextlib
import fcntl
import functools
import os
import platform
import re
import select
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time

import pyte
import pytest
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from tests.support import ROOT, need

GAME = ROOT / "baremetal"
VOXEL = ROOT / "voxel"
PATIENCE = 30  # seconds
FRAME_BEGINS = b"\x1b[?2026h"
FRAME_ENDS = b"\x1b[?2026l"
QUESTION = b"\x1b[5n"
ANSWER = b"\x1b[0n"
KITTY_SEQUENCE = re.compile(rb"\x1b\[[<>?]\d*u")  # pyte would print part of these
UNFINISHED = re.compile(rb"\x1b(\[[0-?]*)?\Z")


def native(program):
    """A program that is to be run directly. If this host cannot run its x86-64 Linux code, the
    test is skipped, or in CI fails."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64") and is_x86_64_elf(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("it needs Linux on x86-64")
    return program


def is_x86_64_elf(path):
    with contextlib.suppress(OSError, ELFError), open(path, "rb") as file:
        return ELFFile(file)["e_machine"] == "EM_X86_64"
    return False


@functools.cache
def symbols(path):
    """{name: (address or value, size)} of an executable."""
    with open(path, "rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        return {s.name: (s["st_value"], s["st_size"]) for s in table.iter_symbols()}


class Display:
    """What a terminal would show after some bytes, according to pyte."""

    def __init__(self, columns, rows):
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self._held = b""

    def feed(self, data):
        data = self._held + data
        tail = UNFINISHED.search(data)
        cut = tail.start() if tail else len(data)
        self._held = data[cut:]
        self._stream.feed(KITTY_SEQUENCE.sub(b"", data[:cut]))

    @property
    def text(self):
        return "\n".join(self.screen.display)


class Waiting:
    def until(self, condition, timeout=PATIENCE):
        """Keep reading until the condition gives something true, and return that."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"timed out; the screen shows\n{self.text}"
            self.pump()
        return result

    def expect(self, pattern):
        """Wait for a regular expression to appear on the screen, and return its match."""
        return self.until(lambda: re.search(pattern, self.text))


class Terminal(Waiting):
    """A process that leads a session of its own on a new pty.

    `answers` is whether the terminal replies to CSI 5 n. Other keywords go to Popen.
    """

    def __init__(self, command, size=(80, 24), env=None, answers=True, **options):
        self.command = [str(native(part)) for part in command]
        self.answers = answers
        self.output = bytearray()
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.settings = termios.tcgetattr(self.slave)
        self._shown = 0
        self._display = None
        self.resize(*size)
        prepare = options.pop("preexec_fn", lambda: None)

        def take_terminal():
            fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)
            prepare()

        self.process = subprocess.Popen(
            self.command,
            env={"TERM": "xterm-256color", "PATH": os.defpath, **(env or {})},
            start_new_session=True,
            preexec_fn=take_terminal,
            **{"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, **options},
        )
        self.program, self.pid = self.command[0], self.process.pid  # whose memory is read

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()
        os.close(self.slave)

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def pump(self, timeout=0.005, limit=1 << 20):
        """Read once, answer any questions, and return what was read."""
        if self.master is None:
            time.sleep(timeout)
            return b""
        if not select.select([self.master], [], [], timeout)[0]:
            return b""
        data = os.read(self.master, limit)
        unsearched = max(0, len(self.output) - len(QUESTION) + 1)
        self.output += data
        if self.answers:
            self.send(ANSWER * self.output.count(QUESTION, unsearched))
        return data

    def send(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        while data:
            assert select.select([], [self.master], [], PATIENCE)[1], "input is not being read"
            with contextlib.suppress(BlockingIOError):
                data = data[os.write(self.master, data) :]

    def resize(self, columns, rows):
        """Change the size. The display starts blank, so all must be drawn again."""
        self._display = Display(columns or 80, rows or 24)
        self._shown = len(self.output)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def signal(self, name):
        self.process.send_signal(signal.Signals["SIG" + name])

    @property
    def display(self):
        while self.pump(0) and len(self.output) - self._shown < 1 << 16:
            pass
        self._display.feed(bytes(self.output[self._shown :]))
        self._shown = len(self.output)
        return self._display

    @property
    def text(self):
        return self.display.text

    def memory(self, name, limit=None):
        """The bytes of a variable of the running program."""
        address, size = symbols(str(self.program))[name]
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as file:
            return os.pread(file.fileno(), limit or size, address)

    def __getitem__(self, name):
        return int.from_bytes(self.memory(name), "little", signed=True)

    def ticks(self, count):
        """Let the program read the keyboard that many more times."""
        last = self["key_clock"] + count
        self.until(lambda: self["key_clock"] >= last)

    def wait(self):
        """Read until the process ends, and return its status."""
        self.until(lambda: self.process.poll() is not None)
        while self.pump(0.02):
            pass
        return self.process.returncode

    def assert_restored(self):
        assert termios.tcgetattr(self.slave) == self.settings
        assert os.get_blocking(self.slave)
        for on, off in [
            (b"?1049h", b"?1049l"),
            (b"?25l", b"?25h"),
            (b"?7l", b"?7h"),
            (b"?2004h", b"?2004l"),
            (b"?1004h", b"?1004l"),
            (b"?1002h", b"?1002l"),
            (b"?1003h", b"?1003l"),
            (b"?1006h", b"?1006l"),
            (b"?2026h", b"?2026l"),
            (b">15u", b"<u"),
        ]:
            assert self.output.rfind(b"\x1b[" + off) >= self.output.rfind(b"\x1b[" + on), on


class Tmux(Waiting):
    """A shell in a tmux server of its own."""

    def __init__(self, size=(80, 24), cwd=ROOT):
        self._folder = tempfile.TemporaryDirectory()
        self._tmux = [need("tmux"), "-u", "-f", os.devnull, "-S", f"{self._folder.name}/socket"]
        shell = "env PS1='ready> ' HISTFILE= bash --norc --noprofile"
        self.run("new-session", "-d", "-x", size[0], "-y", size[1], "-c", cwd, shell)
        self.expect("ready>")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("kill-server")
        self._folder.cleanup()

    def run(self, *arguments):
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

    def start(self, *command):
        self.press(shlex.join(str(native(part)) for part in command), "Enter")

    def press(self, *keys):
        """Type keys, by tmux's names for them."""
        self.run("send-keys", *keys)

    def resize(self, columns, rows):
        self.run("resize-window", "-x", columns, "-y", rows)

    def show(self, variable):
        """The value of one of tmux's format variables, such as alternate_on."""
        return self.run("display-message", "-p", f"#{{{variable}}}").strip()

    def pump(self):
        time.sleep(0.01)

    @property
    def text(self):
        return self.run("capture-pane", "-p")
