"""What a call gives back."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.machine.registers import FLAGS, PARTS, RAX, RFLAGS, flag_names, signed
from harness.testing import vectors
from harness.testing.vectors import VECTOR_NAMES

if TYPE_CHECKING:
    from harness.testing.buffers import Buffers


# The x87's 80-bit format: a sign bit, 15 bits of exponent, and 64 bits of significand.
_X87_BIAS, _X87_INFINITE_EXPONENT = 16383, 0x7FFF


class Signed:
    """The registers of a result, read as signed: `result.signed.eax`."""

    def __init__(self, result: Result) -> None:
        self._result = result

    def __getattr__(self, name: str) -> int:
        value = getattr(self._result, name)
        _, _, bits = PARTS.get(name, PARTS["rax"])
        return signed(value, bits)

    def __repr__(self) -> str:
        rax = self._result._registers[RAX]  # Showing it must not count as a use by the test.
        return f"Signed(rax={signed(rax, 64)}, eax={signed(rax % (1 << 32), 32)})"


class Result:
    """The state after a call: every register by any of its names (`rax`, `eax`, `al`, `ymm3`), and
    each flag (`zf`).

    General registers are unsigned integers, and vector registers are bytes.
    """

    stdout = stderr = b""
    #: With `returns=`, the structure that the routine returned.
    value: Any = None
    _x87: int | None = None  # the 80 bits of st0

    def __init__(self, registers: list[int], vector_state: bytes, buffers: Buffers) -> None:
        self._registers, self._vectors, self._buffers = registers, vector_state, buffers
        #: The attributes that the test has read, in order. `explain_junk` compares only these.
        self._used: dict[str, None] = {}

    @property
    def rax(self) -> int:
        self._used["rax"] = None
        return self._registers[RAX]

    def __getattr__(self, name: str) -> Any:
        value: int | bytes
        if name in PARTS:
            index, shift, bits = PARTS[name]
            value = (self._registers[index] >> shift) % (1 << bits)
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
        sign_and_exponent, significand = divmod(self._x87, 1 << 64)
        is_negative, exponent = divmod(sign_and_exponent, 1 << 15)
        sign = -1.0 if is_negative else 1.0
        fraction = significand % (1 << 63)
        if exponent == _X87_INFINITE_EXPONENT and fraction:
            return math.nan
        try:
            return sign * math.ldexp(significand, exponent - _X87_BIAS - 63)
        except OverflowError:
            return sign * math.inf

    def address_of(self, argument: object) -> int:
        """The address that a buffer or a string had, to compare with a returned pointer."""
        return self._buffers.address_of(argument)

    def __repr__(self) -> str:
        output = f", stdout={self.stdout[:200]!r}" if self.stdout else ""
        return f"Result(rax={self._registers[RAX]:#x}, flags={flag_names(self.rflags)!r}{output})"
