"""Consoles that keep what a program prints, up to a limit."""

from __future__ import annotations

from collections.abc import Callable

from harness.console.base import STDERR, STDOUT
from harness.console.virtual import ScriptConsole, VirtualConsole
from harness.errors import Error, LimitReached
from harness.testing.options import MAX_OUTPUT

#: A program that waits for ever runs no instructions, so a limit on instructions would never stop
#: it. Under such a limit it is stopped after this many waits that have no deadline.
MAX_ENDLESS_WAITS = 1000


def _too_much_output(limit: int) -> str:
    amount = f"{limit >> 20} MiB" if limit % (1 << 20) == 0 else f"{limit:,} bytes"
    return f"printed more than {amount} (the option max_output)"


class CapturedPipes(VirtualConsole):
    """Standard streams that are pipes, for a checked call or for `harness.run`."""

    def __init__(self) -> None:
        super().__init__()
        self.max_output = MAX_OUTPUT
        self.waits_left: int | None = None  # see MAX_ENDLESS_WAITS; None means no limit
        #: Makes the error, given the words that follow the program's name.
        self.limit_reached: Callable[[str], Error] = LimitReached

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        written = self.written
        room = self.max_output - len(written[STDOUT]) - len(written[STDERR])
        if len(data) > room:
            written[stream] += data[:room]
            raise self.limit_reached(_too_much_output(self.max_output))
        written[stream] += data
        return len(data)

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        if deadline is None and self.waits_left is not None:
            self.waits_left -= 1
            if self.waits_left < 0:
                raise self.limit_reached("waits for something that will never happen")
        super().wait(deadline, reading, writing)

    def take(self) -> tuple[bytes, bytes]:
        """Return standard output and standard error, and empty all three streams."""
        output = bytes(self.written[STDOUT]), bytes(self.written[STDERR])
        for stream in (self.input, *self.written.values()):
            stream.clear()
        return output


class CapturedTerminal(ScriptConsole):
    """The emulated terminal of a `Session`."""

    def __init__(self, size: tuple[int, int], max_output: int) -> None:
        super().__init__(size)
        self._max_output = self._room = max_output
        self.limit_reached: Callable[[str], Error] = LimitReached

    def reset_output_limit(self) -> None:
        """Allow `max_output` more bytes from now."""
        self._room = self._max_output

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        self._room -= len(data)
        if self._room < 0:
            raise self.limit_reached(_too_much_output(self._max_output))
        return super().write(stream, data, block)
