"""Edge and random values for registers and memory."""

import random
import struct
from functools import cache

from iced_x86 import MemorySize, MemorySizeInfo

from tests.support.cpu import floating
from tests.support.cpu.state import PAGE

_FLOAT_BITS = {
    MemorySize.FLOAT16: 16,
    MemorySize.FLOAT32: 32,
    MemorySize.FLOAT64: 64,
    MemorySize.FLOAT80: 80,
}
_POOL_SIZE = 200


def integer(rng, bits):
    kind = rng.random()
    if kind < 0.3:
        value = rng.getrandbits(bits)
    elif kind < 0.55:  # a shift count, an index or a length
        value = rng.choice((0, 1, 2, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, rng.randrange(70)))
    elif kind < 0.65:
        value = -rng.randrange(1, 20)
    elif kind < 0.9:  # where a signed or unsigned number of some size wraps
        power = 1 << rng.choice([n for n in (7, 8, 15, 16, 31, 32, 63) if n < bits])
        value = rng.choice((power, -power)) + rng.choice((-1, 0, 0, 1))
    else:
        value = rng.getrandbits(rng.randrange(1, bits))
    return value % (1 << bits)


def _general(rng):
    """A value that is interesting at one operand size, often with garbage above it."""
    bits = rng.choice((8, 16, 32, 32, 64, 64, 64))
    value = integer(rng, bits)
    if rng.random() < 0.1:  # a start and a length, as `bextr` takes them
        bits, value = 16, integer(rng, 8) * rng.randrange(2) | integer(rng, 8) << 8
    return value | rng.getrandbits(64) >> bits << bits if rng.random() < 0.5 else value


def _text(rng):
    """Two short strings from a small alphabet, so that they have parts in common."""
    width = rng.choice((1, 1, 2))
    letters = rng.choice((b"ab", b"aab", b"abz\x80\xff", b"a"))
    halves = []
    for _ in range(2):
        characters = rng.choices(letters, k=16 // width)
        if rng.random() < 0.7:
            characters[rng.choice((0, 1, 2, 3, rng.randrange(len(characters))))] = 0
        halves += [bytes([character]) * width for character in characters]
    return b"".join(halves)


def _vector(rng, kind):
    if kind == "text":
        return _text(rng)
    if kind == "integer":
        bits = rng.choice((8, 16, 32, 64))
        lanes = [integer(rng, bits) for _ in range(256 // bits)]
    else:
        bits = kind
        lanes = floating.lanes(rng, bits, -(-256 // bits))
    return b"".join(lane.to_bytes(bits // 8, "little") for lane in lanes)[:32]


def kind_of(form):
    """What a form's vectors hold: "text", "integer", or floats of so many bits."""
    if "STR" in form.name and "PCMP" in form.name:
        return "text"
    return _FLOAT_BITS.get(MemorySizeInfo(form.info.memory_size).element_type, "integer")


class Pools:
    """Values made ahead, as drawing from them is far quicker than making each."""

    def __init__(self, seed):
        self._seed = seed
        rng = random.Random(f"{seed} pools")
        self.general = [_general(rng) for _ in range(5 * _POOL_SIZE)]
        self.page = rng.randbytes(PAGE)
        self.extended = [
            struct.pack("16s", floating.lanes(rng, 80, 1)[0].to_bytes(10, "little"))
            for _ in range(_POOL_SIZE)
        ]
        self.mmx = [_vector(rng, "integer")[:8] + b"\x34\x12" + bytes(6) for _ in range(_POOL_SIZE)]
        self.vectors = cache(self._make_vectors)

    def _make_vectors(self, kind):
        rng = random.Random(f"{self._seed} {kind}")
        return [_vector(rng, kind) for _ in range(_POOL_SIZE)]
