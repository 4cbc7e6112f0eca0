"""A game in a real pseudo-terminal, with a key held down."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench.common import ROOT

WARM_UP, SPAN = 1.5, 5.0  # seconds
FRAME_ENDS, QUESTION, ANSWER = b"\x1b[?2026l", b"\x1b[5n", b"\x1b[0n"


class Play(NamedTuple):
    fps: float
    core_share: float
    resident_bytes: int


def play(command: Sequence[str], size: tuple[int, int], key: bytes) -> Play:
    """Run a game, type the key again after each frame, and measure its speed and its memory."""
    pid, terminal = pty.fork()
    if not pid:
        os.chdir(ROOT)
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HH4x", size[1], size[0]))
        os.execve(command[0], [*command], {"TERM": "xterm-256color"})
    try:
        _hold(terminal, b"\r", WARM_UP)
        _hold(terminal, key, WARM_UP)
        before = _cpu_seconds(pid)
        frames = _hold(terminal, key, SPAN)
        used = _cpu_seconds(pid) - before
        status = dict(
            line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        )
        return Play(frames / SPAN, used / SPAN, int(status["VmHWM"].split()[0]) * 1024)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)


def _cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _hold(terminal: int, key: bytes, span: float) -> int:
    """Type a key after each frame for `span` seconds, and return how many frames came."""
    end, frames, tail = time.monotonic() + span, 0, b""
    while time.monotonic() < end:
        if not select.select([terminal], [], [], 0.1)[0]:
            os.write(terminal, key)
            continue
        data = tail + os.read(terminal, 1 << 16)
        ended = data.count(FRAME_ENDS) - tail.count(FRAME_ENDS)
        asked = data.count(QUESTION) - tail.count(QUESTION)
        frames, tail = frames + ended, data[-len(FRAME_ENDS) :]
        os.write(terminal, ANSWER * asked + key * bool(ended))
    return frames
