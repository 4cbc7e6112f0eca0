"""Putting Python values where System V wants them, with junk everywhere else."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.errors import UsageError
from harness.linux.start import STACK_TOP, page_up
from harness.machine import engine as uc
from harness.machine import fpu
from harness.machine.boot import INITIAL_FPCW, INITIAL_MXCSR
from harness.machine.cpu import Machine
from harness.machine.registers import (
    ARGUMENTS,
    ARITHMETIC_FLAGS,
    FLAGS,
    INITIAL_FLAGS,
    MASK,
    PARTS,
    RFLAGS,
    RIP,
    RSP,
)
from harness.observe.variables import Array

RETURN_PAGE = 0x7000_0000_0000  # holds `syscall`, which a routine returns to, and then `ret`
RETURNED, RET = RETURN_PAGE + 2, RETURN_PAGE + 2

# The stack of a call: junk, the return address, stack arguments, the caller's part, a gap.
CALL_TOP = STACK_TOP - (1 << 20) + PAGE
CALLER_BYTES = 512
FRESH_JUNK, DEEP_JUNK = 16 << 10, 256 << 10  # renewed for each call; laid down once
MAX_STACK_ARGUMENTS = 256
X87_EMPTY = 0xFFFF  # as its tag word

BUFFERS = 0x6000_0000_0000
BUFFER_SPACING = (1 << 32) + 17 * PAGE  # not a power of two: those collide in the TLB
FENCE_BYTES = 64  # before a buffer, to notice an underrun


class i32(int):
    """A 32-bit argument: the upper half of its register is junk, as the ABI allows."""


u32 = i32


class f32(float):
    """A single-precision argument."""


class Frame:
    """Builds the machine state for each call."""

    def __init__(self, machine: Machine, seed: int) -> None:
        self._machine, self._memory = machine, machine.memory
        random = Random(seed)
        # Every byte has its top bit set, so that no part of a register is small or a good address.
        junk = bytes(byte % 0x7E + 0x81 for byte in random.randbytes(PAGE + 8)) * 64
        self.junk: list[int] = list(struct.unpack_from("<18Q", junk, 8))
        self.junk[RFLAGS] = INITIAL_FLAGS | random.getrandbits(12) & ARITHMETIC_FLAGS
        self.junk[RSP] = CALL_TOP - CALLER_BYTES - 8
        self._registers = struct.pack("<18Q", *self.junk)
        self._below, self._fence = junk[:FRESH_JUNK], junk[256 : 256 + FENCE_BYTES]
        self.caller = junk[512 : 512 + CALLER_BYTES]
        self._return = RETURN_PAGE.to_bytes(8, "little")
        self._plain_stack = self._below + self._return + self.caller
        self._fpu = fpu.INITIAL[: fpu.XMM0] + junk[1024:1280] + fpu.INITIAL[fpu.XMM0 + 256 :]
        self.buffers: list[tuple[Any, int]] = []

        memory, engine = self._memory, machine.engine
        memory.map(RETURN_PAGE, RETURN_PAGE + PAGE, READ | EXECUTE, "return")
        memory.store(RETURN_PAGE, b"\x0f\x05\xc3")
        engine.set(uc.REG_FS_BASE, RETURN_PAGE + PAGE // 2)  # where compiled code has its canary
        memory.unmap(CALL_TOP, CALL_TOP + 64 * PAGE)
        memory.store(CALL_TOP - DEEP_JUNK, junk[:DEEP_JUNK])
        self.caller_now = memory.view(CALL_TOP - CALLER_BYTES, CALLER_BYTES)

        # xmm0-15, then the control registers, 16 bytes each.
        self._vector_junk = junk[1024:1280] + b"".join(
            value.to_bytes(16, "little") for value in (INITIAL_MXCSR, INITIAL_FPCW, 0, X87_EMPTY)
        )
        self._vectors = memoryview(bytearray(self._vector_junk))
        controls = (uc.REG_MXCSR, uc.REG_FPCW, uc.REG_FPSW, uc.REG_FPTAG)
        vectors = range(uc.REG_XMM0, uc.REG_XMM0 + 16)
        _, self._write_vectors = engine.batch([*vectors, *controls], self._vectors, stride=16)
        #: After `read_vectors()`: xmm0, xmm1, MXCSR, and the x87's control, status and tags.
        self.vectors = memoryview(bytearray(96))
        self.read_vectors, _ = engine.batch([*vectors[:2], *controls], self.vectors, stride=16)

    def build(self, entry: int, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """Changes go to the memory's journal, as effects."""
        registers = self._machine.registers
        registers.cast("B")[:] = self._registers
        registers[RIP] = entry
        self.buffers = []
        floats: dict[int, bytes] = {}
        stacked: list[int] = []
        used = 0
        for value in arguments:
            if isinstance(value, float) and len(floats) < 8:
                floats[len(floats)] = vector(value)
            elif used < 6 and not isinstance(value, float):
                small = type(value) is int and 0 <= value <= MASK
                registers[ARGUMENTS[used]] = value if small else self._word(value)
                used += 1
            else:
                stacked.append(self._word(value))
        for name, value in keywords.items():
            if name.startswith("xmm") and name[3:] in map(str, range(16)):
                floats[int(name[3:])] = vector(value)
            else:
                self.set_register(name, value)
        self._build_stack(stacked)
        self.build_vectors(floats)

    def _build_stack(self, stacked: list[int]) -> None:
        stack = self._plain_stack
        if stacked:
            if len(stacked) > MAX_STACK_ARGUMENTS:
                raise UsageError(f"a call takes {MAX_STACK_ARGUMENTS} stack arguments at most")
            stacked += self.junk[: len(stacked) % 2]
            words = struct.pack(f"<{len(stacked)}Q", *stacked)
            stack = self._below + self._return + words + self.caller
            self._machine.registers[RSP] -= len(words)
        self._memory.store(CALL_TOP - len(stack), stack)

    def build_vectors(self, floats: dict[int, bytes]) -> None:
        image = self._fpu
        self._vectors[:] = self._vector_junk
        if floats:
            for index, data in floats.items():
                self._vectors[16 * index : 16 * index + len(data)] = data
            image = image[: fpu.XMM0] + self._vectors[:256] + image[fpu.XMM0 + 256 :]
        self._write_vectors()
        if self._memory.journal is not None:
            self._memory.journal.append(("fpu", image))

    def set_register(self, name: str, value: Any) -> None:
        """The rest of the register is left as it is."""
        registers = self._machine.registers
        if name in FLAGS:
            registers[RFLAGS] = registers[RFLAGS] & ~FLAGS[name] | FLAGS[name] * bool(value)
            return
        if name not in PARTS or PARTS[name][0] == RSP:
            raise UsageError(f"{name} is not a register or a flag that a call can set")
        index, shift, bits = PARTS[name]
        word = self._word(value) if bits == 64 else _fitted(value, bits, name)
        registers[index] = registers[index] & ~((1 << bits) - 1 << shift) | word << shift

    def _word(self, value: Any) -> int:
        if isinstance(value, i32):
            return self.junk[0] >> 32 << 32 | _fitted(value, 32, "a 32-bit argument")
        if isinstance(value, float):
            return int.from_bytes(vector(value), "little")
        if value is None:
            return 0
        if isinstance(value, Array):
            return value.address
        if isinstance(value, str | bytes | bytearray) or not hasattr(value, "__index__"):
            return self._buffer(value)
        return _fitted(value.__index__(), 64, "a register")

    def _buffer(self, value: Any) -> int:
        """Copy it in, so that its last byte is the last of a page, and the next is unmapped."""
        for given, address in self.buffers:
            if given is value:
                return address
        try:
            data = value.encode() + b"\0" if isinstance(value, str) else memoryview(value).tobytes()
        except TypeError:
            raise UsageError(
                f"a {type(value).__name__} cannot be an argument: give an int, a float, str, "
                'bytes, a bytearray, or numbers of a known size, as array.array("q", [1, 2])'
            ) from None
        if not isinstance(value, str | bytes) and not memoryview(value).c_contiguous:
            raise UsageError("a buffer must lie in one piece, and this is a view with gaps")
        address = self.place(len(self.buffers), data, f"buffer {len(self.buffers) + 1} of the call")
        self.buffers.append((value, address))
        return address

    def place(self, slot: int, data: bytes, name: str) -> int:
        end = BUFFERS + (slot + 1) * BUFFER_SPACING
        start = end - len(data) - FENCE_BYTES
        if self._memory.reach(start, 1, WRITE) == 0:
            self._memory.map(end - page_up(end - start), end, READ | WRITE, name)
        self._memory.store(start, self._fence + data)
        return end - len(data)

    def copy_back(self) -> int | None:
        """Returns the address of a fence that was broken, if one was."""
        broken = None
        for value, address in self.buffers:
            if self._memory.read(address - FENCE_BYTES, FENCE_BYTES) != self._fence:
                broken = address - FENCE_BYTES
            if not isinstance(value, str | bytes) and not (view := memoryview(value)).readonly:
                view.cast("B")[:] = self._memory.read(address, view.nbytes)
        return broken


def _fitted(value: int, bits: int, what: str) -> int:
    if not isinstance(value, int) or not -(1 << bits - 1) <= value < 1 << bits:
        raise UsageError(f"{value!r} does not fit in {what}, which has {bits} bits")
    return value & (1 << bits) - 1


def as_input(data: bytes | bytearray | str) -> bytes:
    if not isinstance(data, bytes | bytearray | str):
        raise UsageError(f"input is text or bytes, not {data!r}")
    return data.encode() if isinstance(data, str) else bytes(data)


def vector(value: Any) -> bytes:
    if isinstance(value, bytes | bytearray) and len(value) <= 16:
        return bytes(value)
    if not isinstance(value, float):
        raise UsageError(f"an SSE register takes a float, or up to 16 bytes, not {value!r}")
    return struct.pack("<f" if isinstance(value, f32) else "<d", value)
