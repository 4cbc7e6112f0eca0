"""Writes a run's events to a file. docs/debugging.md gives the format."""

from __future__ import annotations

import os
from pathlib import Path
from time import perf_counter

from harness.errors import UsageError
from harness.linux.events import Event, fingerprint
from harness.machine.cpu import PAUSE
from harness.machine.registers import NAMES
from harness.running.chunks import MAGIC, write_chunk, write_json
from harness.running.observer import Observer, Stop
from harness.running.recording import STOPS, VERSION, source_checksums
from harness.running.run import Run

FLUSH_SECONDS, FLUSH_EVENTS = 0.1, 4096


class Recorder(Observer):
    """Writes as the run goes, so that a harness that is killed loses only a tenth of a second."""

    def __init__(self, run: Run, path: Path) -> None:
        if os.path.isfile(path) and path.stat().st_size:
            with path.open("rb") as old:
                if old.read(len(MAGIC)) != MAGIC:
                    raise UsageError(f"--record would overwrite {path}, which is not a recording")
        self._process, self._machine, self._path = run.process, run.machine, path
        self._events: list[Event] = []
        self._due = 0.0
        self._last_count = 0
        #: How far the program has computed since its last event. A replay ends there.
        self._reached: Event | None = None

    def attach(self) -> None:
        image = self._process.image
        header = {
            "version": VERSION,
            "program": Path(image.name).name,
            "sha256": image.digest,
            "headless": not self._process.console.real_time,
            "registers": NAMES,
            "stops": STOPS,
            "sources": source_checksums(image),
            "libraries": [library.name for library in image.libraries],
        }
        self._file = self._path.open("wb")
        self._file.write(MAGIC)
        write_json(self._file, header)
        for file in (image, *image.libraries):
            write_chunk(self._file, file.data)
        self.on_event(self._process.first_event)
        self._machine.count_instructions(True)  # to place a signal that comes while it computes

    def detach(self) -> None:
        self._machine.count_instructions(False)
        with self._file:
            self._flush()
            write_json(self._file, [])  # This says that the recording is whole.

    def on_stop(self, stop: Stop) -> None:
        if stop is Stop.FINDING:  # A replay goes on a little from here, and so finds it again.
            self._reached = self._position(final=False)

    def on_event(self, event: Event | None) -> None:
        if event:
            self._events.append(event)
            self._last_count, self._reached = self._machine.count, None
        elif not self._process.system.waiting:
            self._reached = self._position(final=True)
        if len(self._events) >= FLUSH_EVENTS or perf_counter() >= self._due:
            self._flush()

    def _position(self, final: bool) -> Event:
        """A pause here. If it is `final`, the program is blocked for good after it."""
        machine, now = self._machine, self._process.system.now()
        after, registers = machine.count - self._last_count, machine.registers.tobytes()
        return Event(PAUSE, after, fingerprint(machine), now, final, registers, [])

    def _flush(self) -> None:
        if self._events:
            write_json(self._file, self._events)
        if self._reached:
            write_json(self._file, {"reached": self._reached})
        self._events, self._reached, self._due = [], None, perf_counter() + FLUSH_SECONDS
