"""What a call gives back."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.machine.registers import FLAGS, PARTS, RAX, RFLAGS, flag_names, signed
from harness.testing import vectors
from harness.testing.frame import VECTOR_NAMES

if TYPE_CHECKING:
    from harness.testing.buffers import Buffers


class Signed:
    """The registers of a result, read as signed: `result.signed.eax`."""

    def __init__(self, result: Result) -> None:
        self._result = result

    def __getattr__(self, name: str) -> int:
        return signed(getattr(self._result, name), PARTS[name][2] if name in PARTS else 64)


class Result:
    """Every register by any of its names (`rax`, `eax`, `al`, `ymm3`), and each flag (`zf`).

    General registers are unsigned integers, and vector registers are bytes.
    """

    stdout = stderr = b""
    #: With `returns=`, the structure that the routine returned.
    value: Any = None
    _x87: int | None = None  # the 80 bits of st0

    def __init__(self, registers: list[int], vector_state: bytes, buffers: Buffers) -> None:
        self._registers, self._vectors, self._buffers = registers, vector_state, buffers
        #: The attributes that the test has read. Only those matter when junk is suspected.
        self._used: dict[str, None] = {}

    @property
    def rax(self) -> int:
        self._used["rax"] = None
        return self._registers[RAX]

    def __getattr__(self, name: str) -> Any:
        value: int | bytes
        if name in PARTS:
            index, shift, bits = PARTS[name]
            value = self._registers[index] >> shift & (1 << bits) - 1
        elif name in FLAGS:
            value = bool(self.rflags & FLAGS[name])
        elif name in VECTOR_NAMES:
            value = vectors.register(self._vectors, *VECTOR_NAMES[name])
        else:
            raise AttributeError(f"{name} is not a general register, a flag or a vector register")
        self._used[name] = None
        return value

    @property
    def rflags(self) -> int:
        return self._registers[RFLAGS]

    @property
    def signed(self) -> Signed:
        return Signed(self)

    @property
    def f64(self) -> float:
        """The double in xmm0."""
        self._used["f64"] = None
        return float(struct.unpack_from("<d", vectors.register(self._vectors, 0))[0])

    @property
    def f32(self) -> float:
        """The float in xmm0."""
        self._used["f32"] = None
        return float(struct.unpack_from("<f", vectors.register(self._vectors, 0))[0])

    @property
    def st0(self) -> float:
        """The top of the x87 stack, rounded to a double."""
        if self._x87 is None:
            raise UsageError("the routine left nothing on the x87 stack")
        head, digits = divmod(self._x87, 1 << 64)
        sign, exponent = -1.0 if head >> 15 else 1.0, head & 0x7FFF
        if exponent == 0x7FFF and digits % (1 << 63):
            return math.nan
        try:
            return sign * math.ldexp(digits, exponent - 16383 - 63)
        except OverflowError:
            return sign * math.inf

    def address_of(self, argument: object) -> int:
        """Where a buffer or a string was put, to compare with a pointer that came back."""
        return self._buffers.address_of(argument)

    def __repr__(self) -> str:
        output = f", stdout={self.stdout[:200]!r}" if self.stdout else ""
        return f"Result(rax={self._registers[RAX]:#x}, flags={flag_names(self.rflags)!r}{output})"
