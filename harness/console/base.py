"""The interface of a console: the source of a guest's streams, clock and outside signals."""

from __future__ import annotations

from abc import ABC, abstractmethod

STDIN, STDOUT, STDERR = 0, 1, 2
SECOND = 1_000_000_000  # All times are in nanoseconds.
FRAME = SECOND // 60


class Console(ABC):
    """The world outside a guest.

    A console delivers raw keys. The emulated kernel does the echo and the line editing, so those
    are the same on every host.
    """

    #: Which of the three streams are the terminal.
    terminals = (False, False, False)
    #: Whether the streams are the host's descriptors 0, 1 and 2, which may be files that can seek.
    hosted = True
    #: The streams that were already closed when the harness started.
    closed: tuple[int, ...] = ()
    #: Whether time passes while the guest computes.
    real_time = True
    #: The calendar time when `now()` was 0, in nanoseconds since 1970.
    epoch = 0

    def __init__(self) -> None:
        #: The signals that have arrived, by name without SIG. The kernel takes them.
        self.signals: list[str] = []
        #: Whether a line feed on the terminal also returns the carriage.
        self.newlines = True
        #: Whether the guest has begun to use the keyboard, so that the host's is now in raw mode.
        self.keyboard_taken = False
        #: What the host had read and echoed before raw mode began. The kernel takes it.
        self.typed_ahead = b""

    @abstractmethod
    def now(self) -> int:
        """Nanoseconds since the start."""

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The terminal's columns and rows."""

    @abstractmethod
    def read(self, limit: int) -> bytes | None:
        """What standard input holds now: None if nothing yet, empty at its end."""

    @abstractmethod
    def readable(self) -> bool:
        """Whether `read` would give something other than None."""

    @abstractmethod
    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        """Returns how many bytes were written. With `block`, waits a short time for room."""

    @abstractmethod
    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        """Wait for the deadline, a signal, input if `reading`, or room in the stream `writing`.

        The wait may end sooner, and never lasts more than a tenth of a second.
        """

    def writable(self, stream: int) -> bool:
        """Whether a write to this stream would not have to wait."""
        return True

    def is_mid_line(self) -> bool:
        """Whether the guest's output has left the host's terminal in the middle of a line."""
        return False

    def take_keyboard(self) -> None:
        """From now on, deliver each key at once, with no echo and no editing."""
        self.keyboard_taken = True

    def set_newlines(self, newlines: bool) -> None:
        self.newlines = newlines

    def note(self, text: str) -> None:
        """Print a message from the harness, such as a denied file access, on standard error."""
        end = "\n" if self.newlines or not self.terminals[STDERR] else "\r\n"
        line = f"harness: {text}{end}".encode()
        while line and not self.signals:
            line = line[self.write(STDERR, line) :]

    # The methods below do nothing, unless a subclass needs them to.

    def polled(self) -> None:
        """The guest asked for the time or for input without waiting."""
        return

    def advance(self, nanoseconds: int) -> None:
        """Add the time that the guest has spent computing, estimated from its instructions."""
        return

    def resized(self, columns: int, rows: int) -> None:
        """A replay has reached a change of size."""
        return

    def suspend(self) -> None:
        """The guest has been stopped, as by Ctrl-Z. Put CONT in `signals` when it is to go on."""
        return

    def close(self) -> None:
        """Leave the host as it was found."""
        return
