"""`harness.start`: a whole program, on an emulated terminal and a virtual clock."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

from harness.binary.elf import Image
from harness.console import keys
from harness.errors import Error, UsageError
from harness.explain.endings import crash_report
from harness.linux.numbers import SIGNAL_NAMES, SIGNALS
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.cpu import SLICE
from harness.observe import coverage
from harness.observe.strict.rules import Strictness
from harness.observe.variables import Variables
from harness.programs import Name
from harness.running.observer import Stop
from harness.running.run import Limits, Run
from harness.testing.capture import CapturedTerminal
from harness.testing.interrupts import InterruptsHeld
from harness.testing.options import RUN_SECONDS, Options
from harness.testing.values import as_input

if TYPE_CHECKING:
    from harness.console.screen import Screen
    from harness.observe.steps import Step


def attach_observers(run: Run, strict: Strictness) -> None:
    """Attach coverage, if pytest is measuring it, and strict mode, if it is asked for."""
    coverage.attach(run.process)
    if strict:
        from harness.observe.strict.strict import Strict

        run.attach(Strict(run, strict))


class _InterruptibleRun(Run):
    """A run that offers a safe moment for KeyboardInterrupt: just before the CPU runs on."""

    before_advance: Callable[[], None]

    def advance(self, limit: int = SLICE) -> Stop:
        self.before_advance()
        return super().advance(limit)


class Session(Variables):
    """A running program, made by `harness.start`. Nothing runs until `step` is called."""

    def __init__(
        self, image: Image, settings: Settings, size: tuple[int, int], options: Options
    ) -> None:
        self._console = CapturedTerminal(size, options.max_output)
        self.process = Process(image, self._console, settings)
        super().__init__(image, self.process.machine.memory)
        self._limits = Limits(stall=options.seconds(RUN_SECONDS), instructions=options.instructions)
        self._run = _InterruptibleRun(self.process, self._limits)
        self._console.limit_reached = self._run.limit_reached
        self._edited = False
        self._lock = RLock()
        attach_observers(self._run, options.strict)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.close()

    def press(self, script: str) -> int:
        """Queue keys, to be typed one a frame. Returns how many frames they take."""
        frames = keys.parse(script)
        self._console.script.extend(frames)
        return len(frames)

    def send(self, data: bytes | str) -> None:
        """Type this at once, without waiting for a frame."""
        self._console.input += as_input(data)

    def resize(self, columns: int, rows: int) -> None:
        self._console.resize(columns, rows)
        self.signal("WINCH")

    def signal(self, signal: str | int) -> None:
        """Send a signal: by name, such as "TERM" or `signal.SIGTERM`, or by Linux's number."""
        # A member of `signal.Signals` goes by its name, since the host's numbers may differ.
        name = getattr(signal, "name", None) or SIGNAL_NAMES.get(signal, signal)  # type: ignore[arg-type]
        name = str(name).upper().removeprefix("SIG")
        if name not in SIGNALS:
            raise UsageError(f"{signal!r} is not a signal")
        self._console.signals.append(name)

    def write(self, where: str | int, data: bytes | bytearray | str) -> None:
        with self._lock:
            super().write(where, data)
            self._edited = True

    @contextmanager
    def _running(self, frames: int | None) -> Iterator[InterruptsHeld]:
        """Set the limits for one step, and raise the report if the program crashes in it.

        Ctrl-C takes effect only between two stops, so that the session can go on afterwards.
        """
        with self._lock, InterruptsHeld() as interrupts:
            self._prepare(frames)
            self._run.before_advance = interrupts.deliver
            try:
                yield interrupts
                if crash := crash_report(self._run):
                    raise crash
            except Error as error:
                error.stdout = self.output
                raise

    def _prepare(self, frames: int | None) -> None:
        if self._edited:  # The history has no record of a change from Python.
            self._run.history.restart(self.process.machine.snapshot())
            self._edited = False
        if frames is None:
            frames = max(1, len(self._console.script))
        self._run.set_limits(self._limits._replace(frames=self.frame + frames))
        self._console.reset_output_limit()

    def step(self, frames: int | None = None) -> None:
        """Run for this many frames, or until it exits; by default, until the keys have been typed.

        Raises `Crash` if it crashes.
        """
        with self._running(frames):
            self._run.finish()

    def trace(
        self,
        frames: int | None = None,
        *,
        routine: str | None = None,
        callees: bool = True,
        writes: str | None = None,
        library: bool = False,
    ) -> Iterator[Step]:
        """Like `step`, but yields the instructions: all, or a routine's, or those that write to
        a variable. With `library`, the C library's own are among them."""
        from harness.observe.trace import Window, trace

        with self._running(frames) as interrupts:
            for step in trace(self._run, Window(routine, callees, writes, library)):
                with interrupts.allowed():
                    yield step

    @property
    def frame(self) -> int:
        """How many frames have passed on the virtual clock."""
        return self.process.frame

    @property
    def status(self) -> int | None:
        """The exit status (128 + n for a signal), or None while it runs."""
        return self.process.system.status

    @property
    def output(self) -> bytes:
        """All that the program has sent to the terminal."""
        return bytes(self._console.output)

    @property
    def notes(self) -> list[str]:
        """Messages from the harness, such as a denied file access."""
        return self._console.notes

    @property
    def screen(self) -> Screen:
        return self._console.screen

    def screenshot(self, path: Name) -> None:
        """Save the screen as a PNG."""
        from harness.console.picture import save_png

        save_png(self.screen, Path(path))
