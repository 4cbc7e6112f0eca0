"""VOXEL's world files and disks, read and written from the description in docs/voxel.md."""

import itertools
import struct
import zlib
from typing import NamedTuple

from harness.model.voxel.player import Player
from harness.model.voxel.world import World

HEADER = struct.Struct("<8sII")
PLAYER = struct.Struct("<5iIBB")

SECTOR, SLOT_BYTES, FIRST_SLOT = 512, 80 * 512, 4096
BLANK_DISK = b"BAREMETAL DISK 1".ljust(256 * 1024, b"\0")


class Saved(NamedTuple):
    blocks: bytes = bytes(World().blocks)
    eye: tuple = Player.eye
    yaw: int = 0
    pitch: int = 0
    seed: int = 0
    block: int = 1
    flying: int = 0


def sealed(body, version=1):
    """A file with the right checksum for this body, whatever the body holds."""
    return HEADER.pack(b"VOXELWLD", version, zlib.crc32(body)) + body


def encode(saved):
    body = PLAYER.pack(*saved.eye, *saved[2:])
    for block, run in itertools.groupby(saved.blocks):
        length = len(list(run))
        body += (
            struct.pack("<BH", block << 4, length) if length > 15 else b"%c" % (block << 4 | length)
        )
    return sealed(body)


def decode(data):
    body = data[HEADER.size :]
    assert data == sealed(body)
    x, y, z, *rest = PLAYER.unpack_from(body)
    blocks, runs = bytearray(), iter(body[PLAYER.size :])
    for byte in runs:
        blocks += bytes([byte >> 4]) * (byte & 15 or next(runs) | next(runs) << 8)
    return Saved(bytes(blocks), (x, y, z), *rest)


def on_disk(image, slots=(0, 1)):
    """The contents of the newest whole record in some slots: by default, the saved world."""
    records = []
    for slot in slots:
        start = FIRST_SLOT + slot * SLOT_BYTES + SECTOR
        checksum, sequence, length = struct.unpack_from("<3I", image, start - 12)
        if sequence and checksum == zlib.crc32(image[start - 8 : start + length]):
            records.append((sequence, bytes(image[start : start + length])))
    return max(records)[1] if records else None
