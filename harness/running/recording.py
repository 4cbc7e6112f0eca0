"""Recordings: a run's events in a file. docs/debugging.md gives the format."""

from __future__ import annotations

import json
import os
import struct
import zlib
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO

from harness.binary.elf import Image, printable
from harness.errors import RecordingError, UsageError
from harness.linux.events import Event, fingerprint
from harness.linux.process import Process
from harness.machine.cpu import PAUSE
from harness.machine.memory import Effect

MAGIC = b"baremetal-harness recording\n"
VERSION = 1
FLUSH_SECONDS, FLUSH_EVENTS = 0.1, 4096
MAX_CHUNK = 1 << 30

_HEAD = struct.Struct("<III")  # the size and the CRC of a chunk, then the CRC of those two
_REGISTER_BYTES = 18 * 8
#: What follows each effect's name.
_EFFECTS: dict[str, tuple[type, ...]] = {
    "store": (int, bytes),
    "map": (int, int, int, str),
    "unmap": (int, int),
    "protect": (int, int, int),
    "register": (int, int),
    "fpu": (bytes,),
    "exit": (int, int),
    "write": (int, bytes),
    "newlines": (bool,),
    "size": (int, int),
    "note": (str,),
}


def _text(data: bytes) -> str:
    return b64encode(data).decode()


class Recorder:
    """Writes as the run goes, so that a harness that is killed loses a tenth of a second."""

    def __init__(self, path: Path, process: Process) -> None:
        if os.path.isfile(path) and path.stat().st_size:
            with path.open("rb") as old:
                if old.read(len(MAGIC)) != MAGIC:
                    raise UsageError(f"--record would overwrite {path}, which is not a recording")
        self._file = path.open("wb")
        self._file.write(MAGIC)
        header = {
            "version": VERSION,
            "program": Path(process.image.name).name,
            "sha256": process.image.digest,
            "headless": not process.console.real_time,
        }
        self._write(header)
        self._events: list[Event] = []
        self._process, self._due, self._last_count = process, 0.0, 0
        self._ending: Event | None = None
        self._add(process.first_event)
        process.machine.count_instructions(True)  # to place a signal that comes while it computes
        process.event_listeners.append(self._add)

    def _write(self, value: object) -> None:
        chunk = zlib.compress(json.dumps(value, separators=(",", ":"), default=_text).encode(), 1)
        head = _HEAD.pack(len(chunk), zlib.crc32(chunk), 0)[:8]
        self._file.write(head + zlib.crc32(head).to_bytes(4, "little") + chunk)
        self._file.flush()

    def _add(self, event: Event | None) -> None:
        machine, system = self._process.machine, self._process.system
        if event:
            self._events.append(event)
            self._last_count, self._ending = machine.count, None
        elif not system.waiting:  # If it gets no further, a replay must stop here, not spin on.
            after, registers = machine.count - self._last_count, machine.registers.tobytes()
            self._ending = Event(
                PAUSE, after, fingerprint(machine), system.now(), True, registers, []
            )
        if len(self._events) >= FLUSH_EVENTS or perf_counter() >= self._due:
            self._flush()

    def _flush(self) -> None:
        if self._events:
            self._write(self._events)
        self._events, self._due = [], perf_counter() + FLUSH_SECONDS

    def close(self) -> None:
        with self._file:
            self._events += [self._ending] if self._ending else []
            self._flush()
            self._write([])  # the end


class Recording:
    """The whole file is checked before any of it is replayed."""

    def __init__(self, file: BinaryIO, image: Image) -> None:
        self._file, self._name = file, printable(str(file.name))
        if file.read(len(MAGIC)) != MAGIC:
            raise RecordingError(f"{self._name} is not a recording")
        header = next(map(self._decode, self._chunks()), None)
        if not isinstance(header, dict):
            raise self._damaged("it has no header")
        if header.get("version") != VERSION:
            raise RecordingError(
                f"{self._name} has format version {header.get('version')!r}; "
                f"this harness reads version {VERSION}, so upgrade it"
            )
        if header.get("sha256") != image.digest:
            made_with = printable(str(header.get("program")))
            how = f", not {image.name}. Name the program before --replay."
            if made_with == Path(image.name).name:
                how = " as that was then, and its code or data has changed."
            raise RecordingError(
                f"{self._name} is a recording of a different program: "
                f"it was made with {made_with}{how}"
            )
        self.headless = bool(header.get("headless"))
        start, last = file.tell(), deque(self._chunks(), maxlen=1)
        if not last:
            raise self._damaged("it ends before the program starts")
        self._whole = self._decode(last[0]) == []
        file.seek(start)

    def _damaged(self, how: str) -> RecordingError:
        return RecordingError(f"{self._name} is damaged: {how}")

    def _chunks(self) -> Iterator[bytes]:
        """Up to the last that is all there."""
        while len(head := self._file.read(_HEAD.size)) == _HEAD.size:
            size, checksum, own_checksum = _HEAD.unpack(head)
            at = self._file.tell() - _HEAD.size
            if zlib.crc32(head[:8]) != own_checksum or size > MAX_CHUNK:
                raise self._damaged(f"the checksum at byte {at} is wrong")
            if len(chunk := self._file.read(size)) < size:
                return
            if zlib.crc32(chunk) != checksum:
                raise self._damaged(f"the checksum at byte {at} is wrong")
            yield chunk

    def _decode(self, chunk: bytes) -> Any:
        try:
            return json.loads(zlib.decompressobj().decompress(chunk, MAX_CHUNK))
        except (ValueError, zlib.error, RecursionError):
            raise self._damaged("a chunk cannot be read") from None

    def events(self) -> Iterator[Event]:
        for chunk in self._chunks():
            try:
                events = [_event(*row) for row in self._decode(chunk)]
            except (ValueError, TypeError, KeyError):
                raise self._damaged("an event cannot be read") from None
            yield from events

    def report_end(self, process: Process) -> None:
        if not self._whole and process.system.finished and process.system.status is None:
            process.console.note(f"{self._name} was cut short, and ends in frame {process.frame}")


def _event(
    stop: int, after: int, check: int, time: int, waiting: bool, registers: str, effects: Any
) -> Event:
    values = b64decode(registers)
    if len(values) != _REGISTER_BYTES:
        raise ValueError(registers)
    decoded: list[Effect] = [
        (name, *map(_field, _EFFECTS[name], fields)) for name, *fields in effects
    ]
    if any(len(effect) != 1 + len(_EFFECTS[effect[0]]) for effect in decoded):
        raise ValueError(effects)
    return Event(int(stop), int(after), int(check), int(time), bool(waiting), values, decoded)


def _field(kind: type, value: Any) -> object:
    return (
        b64decode(value) if kind is bytes else printable(str(value)) if kind is str else kind(value)
    )
