"""The x87 and SSE registers, in the layout of `fxsave`."""

from __future__ import annotations

import struct

from harness.machine import engine as uc
from harness.machine.boot import INITIAL_FPCW, INITIAL_MXCSR

SIZE = 512
ST0, XMM0 = 32, 160
_HEAD = struct.Struct("<HHB19xII")  # control, status, tags, MXCSR and its mask
_EMPTY = 3

INITIAL = _HEAD.pack(INITIAL_FPCW, 0, 0, INITIAL_MXCSR, 0xFFFF).ljust(SIZE, b"\0")


def stack_register(status: int, index: int) -> int:
    """Unicorn's number for st(index): it counts from the bottom of the x87 stack."""
    return uc.REG_FP0 + ((status >> 11) + index) % 8


def _slots(status: int) -> list[tuple[int, int]]:
    """(Unicorn's register, offset)."""
    stack = [(stack_register(status, i), ST0 + 16 * i) for i in range(8)]
    return stack + [(uc.REG_XMM0 + i, XMM0 + 16 * i) for i in range(16)]


def save(engine: uc.Engine) -> bytes:
    status, tags = engine.get(uc.REG_FPSW), engine.get(uc.REG_FPTAG)
    used = sum(1 << i for i in range(8) if tags >> 2 * i & 3 != _EMPTY)
    head = _HEAD.pack(engine.get(uc.REG_FPCW), status, used, engine.get(uc.REG_MXCSR), 0xFFFF)
    values = (engine.get(register, 16).to_bytes(16, "little") for register, _ in _slots(status))
    return (head + b"".join(values)).ljust(SIZE, b"\0")


def load(engine: uc.Engine, image: bytes) -> None:
    control, status, used, mxcsr, _ = _HEAD.unpack_from(image)
    engine.set(uc.REG_FPCW, control)
    engine.set(uc.REG_FPSW, status)
    engine.set(uc.REG_FPTAG, sum(_EMPTY << 2 * i for i in range(8) if not used >> i & 1))
    engine.set(uc.REG_MXCSR, mxcsr & 0xFFFF)
    for register, offset in _slots(status):
        engine.set(register, int.from_bytes(image[offset : offset + 16], "little"))
