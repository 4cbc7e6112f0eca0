"""Puts Python values where a calling convention wants them, with junk everywhere else."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from harness.binary.elf import EXECUTE, PAGE, READ
from harness.errors import UsageError
from harness.machine.conventions import SYSTEM_V, ArgumentCursor, Convention
from harness.machine.cpu import Machine
from harness.machine.registers import DIRECTION_FLAG, FLAGS, MASK, NAMES, PARTS, RFLAGS, RIP, RSP
from harness.testing.addresses import CALL_TOP, CALLER_BYTES, CALLER_START, RETURN_PAGE
from harness.testing.junk import Junk
from harness.testing.values import f32, i32, vector, view_of
from harness.testing.vectors import Vectors

FRESH_JUNK, DEEP_JUNK = 16 << 10, 256 << 10  # of the stack: renewed for each call; laid down once
MAX_STACK_BYTES = 64 << 10  # of arguments
LOW_HALF = 0xFFFF_FFFF
_PLAIN_RSP = CALLER_START - 8  # at the entry, if nothing but the return address is on the stack
_STACK_START = _PLAIN_RSP - FRESH_JUNK
_STACK_PAGES = range(_STACK_START & -PAGE, CALL_TOP, PAGE)
_WHOLE = {name: index for index, name in enumerate(NAMES[:16]) if index != RSP}
_SIMPLE_ARGUMENTS, _LOWEST = SYSTEM_V.arguments, -(1 << 63)

#: For each vector register's name, its number and its size.
VECTOR_NAMES = {
    f"{kind}{number}": (number, size)
    for kind, size in (("xmm", 16), ("ymm", 32))
    for number in range(16)
}


class Eightbytes(tuple[int | bytes, ...]):
    """A structure that travels in registers if all of it fits: an int for each general register,
    and bytes for each vector register."""


class OnStack(bytes):
    """A structure that is always copied to the stack."""


class Placement:
    """Where the arguments of a call went, as far as the registers do not show it."""

    def __init__(self) -> None:
        self.vectors: dict[int, bytes] = {}  # the low bytes of each register that was given any
        self.stack = bytearray()
        #: For each general register, or rflags, that was given only in part: those bits.
        self.given_bits: dict[int, int] = {}
        self.unsigned: set[int] = set()  # the general registers whose 32 bits are not negative
        self.narrow_slots: list[int] = []  # the offsets in `stack` of 32-bit arguments


NOTHING_SPECIAL = Placement()  # Only whole general registers were set.


class Frame:
    """Builds the machine's state for each call. Changes to memory go to its journal."""

    def __init__(self, machine: Machine, junk: Junk) -> None:
        self._memory, self._registers = machine.memory, machine.registers
        self._register_bytes = machine.registers.cast("B")
        self.vectors = Vectors(machine, junk)
        #: Indexed like `Machine.registers`.
        self.junk: list[int] = list(struct.unpack("<18Q", junk.at(8, 18 * 8)))
        self.junk[RFLAGS], self.junk[RSP] = junk.flags, _PLAIN_RSP
        self._junk_bytes = struct.pack("<18Q", *self.junk)
        self._below = junk.at(0, FRESH_JUNK) + RETURN_PAGE.to_bytes(8, "little")
        self._filler = junk.at(2048, 64)
        self.caller = junk.at(512, CALLER_BYTES)
        self._plain_stack = self._below + self.caller

        memory = self._memory
        memory.map(RETURN_PAGE, RETURN_PAGE + PAGE, READ | EXECUTE, "return")
        memory.store(RETURN_PAGE, b"\x0f\x05\xc3")  # syscall; ret
        memory.unmap(CALL_TOP, CALL_TOP + 64 * PAGE)
        memory.store(CALL_TOP - DEEP_JUNK, junk.at(0, DEEP_JUNK))
        #: The caller's part of the stack, live, to be compared with `caller` after a call.
        self.caller_now = memory.view(CALLER_START, CALLER_BYTES)

        # All that a simple call needs is worked out here, once.
        self._stack = memory.view(_STACK_START, len(self._plain_stack))
        self._rewind_vectors = machine.floating.rewind
        self._simple_effects = ("store", _STACK_START, self._plain_stack), self.vectors.junk_effect
        self._kept_registers = itemgetter(RSP, *SYSTEM_V.callee_saved)
        self._kept_values = (_PLAIN_RSP + 8, *self._kept_registers(self.junk)[1:])

    def build_simple(
        self, entry: int, integers: Sequence[int], named: Mapping[str, int] | None = None
    ) -> bool:
        """The quick way, for System V. Returns False, with nothing but the general registers
        changed, unless the arguments are plain integers for whole registers of those."""
        registers = self._registers
        self._register_bytes[:] = self._junk_bytes
        if len(integers) > len(_SIMPLE_ARGUMENTS):
            return False
        for index, value in zip(_SIMPLE_ARGUMENTS, integers):  # noqa: B905
            if type(value) is not int or not _LOWEST <= value <= MASK:
                return False
            registers[index] = value & MASK
        for name, value in named.items() if named else ():
            if name not in _WHOLE or type(value) is not int or not _LOWEST <= value <= MASK:
                return False
            registers[_WHOLE[name]] = value & MASK
        registers[RIP] = entry
        self._stack[:] = self._plain_stack
        self._memory.note_changed(_STACK_PAGES)
        self._rewind_vectors(self.vectors.junk)
        if self._memory.journal is not None:
            self._memory.journal += self._simple_effects
        return True

    def simple_call_kept_the_rules(self, after: list[int]) -> bool:
        """A quick look at a routine that has returned. `checks` finds out what a False means."""
        return (
            self._kept_registers(after) == self._kept_values
            and not after[RFLAGS] & DIRECTION_FLAG
            and self.caller_now.tobytes() == self.caller
            and self.vectors.are_in_order()
        )

    def build(
        self, entry: int, values: Sequence[Any], keywords: Mapping[str, Any], convention: Convention
    ) -> Placement:
        """Each buffer must have been replaced by its address."""
        self._register_bytes[:] = self._junk_bytes
        placement, cursor = Placement(), ArgumentCursor(convention)
        for value in values:
            self._place(value, cursor, placement)
        for name, value in keywords.items():
            self.set_register(name, value, placement)
        self._build_stack(entry, bytes(placement.stack), convention)
        self.vectors.reset()
        self.vectors.set(placement.vectors)
        return placement

    def _place(self, value: Any, cursor: ArgumentCursor, placement: Placement) -> None:
        if isinstance(value, int):
            self._place_integer(value, cursor, placement)
        elif isinstance(value, Eightbytes):
            integers = sum(isinstance(part, int) for part in value)
            room = cursor.has_room(integers, len(value) - integers)
            for part in value:
                if room:
                    self._place(part, cursor, placement)
                else:
                    placement.stack += part.to_bytes(8, "little") if isinstance(part, int) else part
        elif isinstance(value, OnStack):
            placement.stack += self._padded(value, 8)
        else:
            data = as_vector(value, 32)
            if (number := cursor.next_vector()) is not None:
                placement.vectors[number] = data
            elif isinstance(value, vector):
                raise UsageError("a call has no vector register left for this vector argument")
            else:
                placement.stack += self._padded(data, 8)

    def _place_integer(self, value: int, cursor: ArgumentCursor, placement: Placement) -> None:
        if (index := cursor.next_integer()) is not None:
            self._set_general(index, value, placement)
        elif isinstance(value, i32):
            placement.narrow_slots.append(len(placement.stack))
            placement.stack += self._padded(_low_half(value).to_bytes(4, "little"), 8)
        else:
            placement.stack += _word(value).to_bytes(8, "little")

    def _padded(self, data: bytes, multiple: int) -> bytes:
        return data + self._filler[: -len(data) % multiple]

    def _build_stack(self, entry: int, arguments: bytes, convention: Convention) -> None:
        if len(arguments) > MAX_STACK_BYTES:
            raise UsageError(f"a call takes {MAX_STACK_BYTES >> 10} KiB of stack arguments at most")
        stack = self._plain_stack
        if arguments or convention.home_space:
            home = self._filler[: convention.home_space]
            stack = self._below + home + self._padded(arguments, 16) + self.caller
        self._memory.store(CALL_TOP - len(stack), stack)
        self._registers[RSP] = CALL_TOP - len(stack) + FRESH_JUNK
        self._registers[RIP] = entry

    def _set_general(self, index: int, value: Any, placement: Placement) -> None:
        if isinstance(value, i32):
            self._set_bits(index, LOW_HALF, _low_half(value), placement)
            if value >= 0:
                placement.unsigned.add(index)
        else:
            self._registers[index] = _word(value)

    def _set_bits(self, index: int, bits: int, value: int, placement: Placement) -> None:
        old = self._registers[index]
        if old == self.junk[index] or index in placement.given_bits:
            placement.given_bits[index] = placement.given_bits.get(index, 0) | bits
        self._registers[index] = old & ~bits | value

    def set_register(self, name: str, value: Any, placement: Placement) -> None:
        """Set a register or a flag, and leave the rest of it. A vector is only noted."""
        if name in VECTOR_NAMES:
            number, size = VECTOR_NAMES[name]
            placement.vectors[number] = as_vector(value, size)
        elif name in FLAGS:
            self._set_bits(RFLAGS, FLAGS[name], FLAGS[name] if value else 0, placement)
        elif name not in PARTS or PARTS[name][0] == RSP:
            raise UsageError(f"{name} is not a register or a flag that a call can set")
        else:
            index, shift, bits = PARTS[name]
            if bits == 64:
                self._set_general(index, value, placement)
            else:
                part = _fitted(value, bits, name)
                self._set_bits(index, (1 << bits) - 1 << shift, part << shift, placement)
                if value >= 0:
                    placement.unsigned.add(index)


def _word(value: Any) -> int:
    if isinstance(value, float):
        return int.from_bytes(as_vector(value, 8), "little")
    return _fitted(value, 64, "a register")


def _low_half(value: i32) -> int:
    return _fitted(value, 32, "a 32-bit argument")


def _fitted(value: Any, bits: int, what: str) -> int:
    if not isinstance(value, int) or not -(1 << bits - 1) <= value < 1 << bits:
        raise UsageError(f"{value!r} does not fit in {what}, which has {bits} bits")
    return value & (1 << bits) - 1


def as_vector(value: Any, size: int) -> bytes:
    """The low bytes of a vector register of this size."""
    if isinstance(value, f32):
        try:
            return struct.pack("<f", value)
        except OverflowError:
            raise UsageError(f"{value!r} does not fit in a single-precision float") from None
    if isinstance(value, float):
        return struct.pack("<d", value)
    if isinstance(value, int | str | list | tuple | None) or view_of(value).nbytes > size:
        raise UsageError(
            f"that vector register takes a float, or up to {size} bytes, not {value!r}"
        )
    return view_of(value).tobytes()
