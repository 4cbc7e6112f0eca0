"""The container of a recording: a magic line, then compressed chunks with checksums."""

from __future__ import annotations

import json
import struct
import zlib
from base64 import b64encode
from collections.abc import Iterator
from typing import Any, BinaryIO

from harness.binary.elf import printable
from harness.errors import RecordingError

MAGIC = b"baremetal-harness recording\n"
MAX_CHUNK = 1 << 30

_HEAD = struct.Struct("<III")  # the size and the CRC of a chunk, then the CRC of those two


def _head_checksum(size: int, checksum: int) -> int:
    return zlib.crc32(struct.pack("<II", size, checksum))


def write_chunk(file: BinaryIO, data: bytes) -> None:
    chunk = zlib.compress(data, level=1)
    size, checksum = len(chunk), zlib.crc32(chunk)
    file.write(_HEAD.pack(size, checksum, _head_checksum(size, checksum)) + chunk)
    file.flush()


def write_json(file: BinaryIO, value: object) -> None:
    """Bytes are written in base64."""
    text = json.dumps(value, separators=(",", ":"), default=_base64, check_circular=False)
    write_chunk(file, text.encode())


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


class ChunkReader:
    """Reads the chunks of an open file, and raises RecordingError for any damage."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.name = file, printable(str(file.name))
        if file.read(len(MAGIC)) != MAGIC:
            raise RecordingError(f"{self.name} is not a recording")

    def damaged(self, how: str) -> RecordingError:
        return RecordingError(f"{self.name} is damaged: {how}")

    def chunks(self) -> Iterator[bytes]:
        """Each chunk from here on, still compressed, up to the last that is complete."""
        while len(head := self.file.read(_HEAD.size)) == _HEAD.size:
            size, checksum, own_checksum = _HEAD.unpack(head)
            at = self.file.tell() - _HEAD.size
            if _head_checksum(size, checksum) != own_checksum or size > MAX_CHUNK:
                raise self.damaged(f"the checksum at byte {at} is wrong")
            if len(chunk := self.file.read(size)) < size:
                return
            if zlib.crc32(chunk) != checksum:
                raise self.damaged(f"the checksum at byte {at} is wrong")
            yield chunk

    def data(self, chunk: bytes) -> bytes:
        try:
            return zlib.decompressobj().decompress(chunk, MAX_CHUNK)
        except zlib.error:
            raise self.damaged("a chunk cannot be read") from None

    def json(self, chunk: bytes) -> Any:
        try:
            return json.loads(self.data(chunk))
        except (ValueError, RecursionError):
            raise self.damaged("a chunk cannot be read") from None
