"""Reads a recording. docs/debugging.md gives the format."""

from __future__ import annotations

import os
import re
import zlib
from base64 import b64decode
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from harness.binary.elf import Image, printable
from harness.console.base import STDERR, STDIN
from harness.errors import Error, RecordingError
from harness.linux.events import START, WAIT, Event
from harness.machine.cpu import FAULT, PAUSE, SYSCALL
from harness.machine.memory import Effect
from harness.machine.registers import NAMES
from harness.running import format1
from harness.running.chunks import ChunkReader
from harness.running.run import Run

VERSION = 2
STOPS = {"start": START, "syscall": SYSCALL, "fault": FAULT, "pause": PAUSE, "wait": WAIT}

#: What follows each effect's name.
_EFFECTS: dict[str, tuple[type, ...]] = {
    "store": (int, bytes),
    "map": (int, int, int, str),
    "unmap": (int, int),
    "protect": (int, int, int),
    "register": (str, int),
    "fpu": (bytes,),
    "exit": (int, int),
    "write": (int, bytes),
    "newlines": (bool,),
    "size": (int, int),
    "note": (str,),
}
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError)


class Recording:
    """A recording in an open file. All its checksums are checked before any of it is replayed."""

    def __init__(self, file: BinaryIO) -> None:
        self._reader = reader = ChunkReader(file)
        self.name = reader.name
        header = _read_header(reader)
        self.version: int = header["version"]
        if self.version == 1:
            header |= format1.HEADER
        self.program = printable(str(header.get("program")))  # its name
        self.digest = str(header.get("sha256"))
        self.headless = bool(header.get("headless"))
        try:
            self._stops = {int(number): STOPS[name] for name, number in header["stops"].items()}
            # For each of our registers, its place in an event of this recording.
            self._places = [header["registers"].index(name) for name in NAMES]
            self._sources = dict(header.get("sources", {}))
            libraries = [_plain_name(name) for name in header.get("libraries", [])]
        except _MALFORMED:
            raise reader.damaged("its header cannot be read") from None
        self._register_bytes = 8 * len(header["registers"])
        self._in_order = header["registers"] == list(NAMES)
        self._executable = next(reader.chunks(), None) if self.version > 1 else None
        self._libraries = dict(zip(libraries, reader.chunks(), strict=False))
        start = file.tell()
        last = deque(reader.chunks(), maxlen=1)  # Reading every chunk checks it.
        if not last:
            raise reader.damaged("it ends before the program starts")
        self._whole = reader.json(last[0]) == []
        file.seek(start)

    # The program

    def open_program(self, names: Sequence[str], opener: format1.Opener) -> Image:
        """The program that was recorded. If the user has named one, it must be that one.

        `opener` builds or opens a program from its names.
        """
        if not names:
            return self._own_program(opener)
        image = opener(names)
        if image.digest == self.digest:  # The host's libraries may have changed, though.
            return self._own_program(opener) if self._libraries else image
        if self.version == 1 and (old := format1.as_released(names, self.digest, opener)):
            return self._image_of(old) if isinstance(old, bytes) else old
        if self.program != Path(image.name).name:
            how = f", not {image.name}."
        else:
            how = " as that was then, and its code or data has changed."
        if self._executable:
            how += " To replay the one that it holds, name no program."
        raise RecordingError(
            f"{self.name} is a recording of a different program: "
            f"it was made with {self.program}{how}"
        )

    def _own_program(self, opener: format1.Opener) -> Image:
        from harness.programs import BUNDLED

        if self.program in BUNDLED:  # An unchanged game has its sources beside it.
            with suppress(Error):
                if (game := opener([self.program])).digest == self.digest:
                    return game
        if self._executable:
            return self._image_of(self._reader.data(self._executable))
        if released := format1.released_game(self.digest):
            return self._image_of(released)
        raise RecordingError(
            f"{self.name} has format 1, which does not hold its program. "
            f"It was made with {self.program}: name that before --replay."
        )

    def _image_of(self, executable: bytes) -> Image:
        """An image of these bytes. They are put in a file, which GDB needs, while it is in use."""
        import shutil
        import tempfile
        import weakref

        path = Path(tempfile.mkdtemp(prefix="harness-"), "program")
        try:
            path.write_bytes(executable)
            image = Image(path, self.program)
            if image.interpreter:
                self._load_libraries(image, path.with_name("libraries"))
        except BaseException:
            shutil.rmtree(path.parent)
            raise
        weakref.finalize(image, shutil.rmtree, path.parent, ignore_errors=True)
        if image.digest != self.digest:
            raise self._reader.damaged("it holds another program than its header says")
        return image

    # The events

    def events(self) -> Iterator[Event]:
        reached: list[Event] = []  # the last place that the run is known to have got to, if any
        for chunk in self._reader.chunks():
            rows = self._reader.json(chunk)
            try:
                if isinstance(rows, dict):  # It counts only if no event follows.
                    reached = [self._event(*rows["reached"])]
                    continue
                events = [self._event(*row) for row in rows]
            except _MALFORMED:
                raise self._reader.damaged("an event cannot be read") from None
            if events:
                reached = []
            yield from events
        yield from reached

    def _event(
        self, stop: int, after: int, check: int, time: int, waiting: bool, state: str, effects: Any
    ) -> Event:
        registers = b64decode(state)
        if len(registers) != self._register_bytes or int(after) < 0:
            raise ValueError(state)
        if not self._in_order:
            registers = b"".join(registers[8 * place : 8 * place + 8] for place in self._places)
        if self.version == 1:
            effects = map(format1.migrated, effects)
        decoded = [_effect(*effect) for effect in effects]
        cause = self._stops[stop]
        return Event(cause, int(after), int(check), int(time), bool(waiting), registers, decoded)

    def _load_libraries(self, image: Image, folder: Path) -> None:
        """The libraries are needed only for their symbols: the events hold what was mapped."""
        from harness.binary.libraries import load_libraries

        folder.mkdir()
        for name, chunk in self._libraries.items():
            (folder / name).write_bytes(self._reader.data(chunk))
        load_libraries(image, folder)

    @contextmanager
    def replaying(self, run: Run) -> Iterator[None]:
        """Wrap the run that replays these events, to tell the user what is not as it was."""
        process = run.process
        for name, checksum in source_checksums(run.image).items():
            if self._sources.get(name, checksum) != checksum:
                changed = f"{printable(Path(name).name)} has changed since {self.name} was made"
                process.console.note(f"{changed}, so the lines that are quoted from it may be off")
        if self.version == 1:
            run.machine.set_mode("released")
            run.attach(format1.WrongResults(run, self.name))
        yield
        if not self._whole and process.system.finished and process.system.status is None:
            process.console.note(f"{self.name} was cut short, and ends in frame {process.frame}")


def recorded_program(path: Path) -> str:
    """The name of the program that a recording was made with."""
    with path.open("rb") as file:
        return str(_read_header(ChunkReader(file)).get("program"))


def source_checksums(image: Image) -> dict[str, int]:
    """The CRC-32 of each file that the harness built a program from, as it is now."""
    from harness.binary.lines import MAX_SOURCE_BYTES, listed_sources

    checksums = {}
    for path in filter(os.path.isfile, sorted(listed_sources(image))):
        with suppress(OSError), path.open("rb") as file:
            checksums[str(path)] = zlib.crc32(file.read(MAX_SOURCE_BYTES))
    return checksums


def _read_header(reader: ChunkReader) -> dict[str, Any]:
    header = next(map(reader.json, reader.chunks()), None)
    if not isinstance(header, dict):
        raise reader.damaged("it has no header")
    if header.get("version") not in range(1, VERSION + 1):
        raise RecordingError(
            f"{reader.name} has format version {header.get('version')!r}; "
            f"this harness reads versions up to {VERSION}, so upgrade it"
        )
    return header


def _plain_name(name: str) -> str:
    """A library's name becomes that of a file, so it may hold no path."""
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise ValueError(name)
    return name


def _effect(name: str, *fields: Any) -> Effect:
    values = [_field(kind, value) for kind, value in zip(_EFFECTS[name], fields, strict=True)]
    if name == "write" and values[0] not in range(STDIN, STDERR + 1):
        raise ValueError(values[0])
    return (name, *values)


def _field(kind: type, value: Any) -> object:
    if kind is bytes:
        return b64decode(value)
    return printable(str(value)) if kind is str else kind(value)
