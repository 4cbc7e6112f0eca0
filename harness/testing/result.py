"""What a call gives back."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING

from harness.errors import UsageError
from harness.machine.registers import FLAGS, PARTS, RAX, RFLAGS, flag_names, signed

if TYPE_CHECKING:
    from collections.abc import Sequence

_ST0 = 96  # follows the frame's vectors, if the x87 stack is not empty


class Signed:
    """The registers of a result, read as signed: `result.signed.eax`."""

    def __init__(self, result: Result) -> None:
        self._result = result

    def __getattr__(self, name: str) -> int:
        return signed(getattr(self._result, name), PARTS[name][2] if name in PARTS else 64)


class Result:
    """Every register by any of its names (`rax`, `eax`, `al`), unsigned, and each flag (`zf`)."""

    __slots__ = ("_buffers", "_registers", "_vectors", "rax", "stderr", "stdout")

    def __init__(
        self,
        registers: list[int],
        vectors: bytes,
        buffers: Sequence[tuple[object, int]],
        stdout: bytes = b"",
        stderr: bytes = b"",
    ) -> None:
        self._registers, self._vectors, self._buffers = registers, vectors, buffers
        self.rax = registers[RAX]
        self.stdout, self.stderr = stdout, stderr

    def __getattr__(self, name: str) -> int:
        if name in PARTS:
            index, shift, bits = PARTS[name]
            return self._registers[index] >> shift & (1 << bits) - 1
        if name in FLAGS:
            return bool(self.rflags & FLAGS[name])
        raise AttributeError(f"{name} is not a general register, a flag, xmm0 or xmm1")

    @property
    def rflags(self) -> int:
        return self._registers[RFLAGS]

    @property
    def signed(self) -> Signed:
        return Signed(self)

    @property
    def xmm0(self) -> bytes:
        return self._vectors[:16]

    @property
    def xmm1(self) -> bytes:
        return self._vectors[16:32]

    @property
    def f64(self) -> float:
        """The double in xmm0."""
        return float(struct.unpack_from("<d", self._vectors)[0])

    @property
    def f32(self) -> float:
        """The float in xmm0."""
        return float(struct.unpack_from("<f", self._vectors)[0])

    @property
    def st0(self) -> float:
        """The top of the x87 stack, rounded to a double."""
        if len(self._vectors) < _ST0 + 10:
            raise UsageError("the routine left nothing on the x87 stack")
        digits, head = struct.unpack_from("<QH", self._vectors, _ST0)
        sign, exponent = -1.0 if head >> 15 else 1.0, head & 0x7FFF
        if exponent == 0x7FFF and digits % (1 << 63):
            return math.nan
        try:
            return sign * math.ldexp(digits, exponent - 16383 - 63)
        except OverflowError:
            return sign * math.inf

    def address_of(self, argument: object) -> int:
        """Where a buffer or a string was put, to compare with a pointer that came back."""
        for given, address in self._buffers:
            if given is argument:
                return address
        raise UsageError("that object was not a buffer of this call")

    def __repr__(self) -> str:
        output = f", stdout={self.stdout!r}" if self.stdout else ""
        return f"Result(rax={self.rax:#x}, flags={flag_names(self.rflags)!r}{output})"
