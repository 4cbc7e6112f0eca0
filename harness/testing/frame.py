"""Puts Python values where a calling convention wants them, with junk everywhere else."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from harness.binary.elf import EXECUTE, PAGE, READ
from harness.errors import UsageError
from harness.machine.conventions import STACK_ALIGNMENT, SYSTEM_V, ArgumentCursor, Convention
from harness.machine.cpu import Machine
from harness.machine.registers import DIRECTION_FLAG, FLAGS, MASK, NAMES, PARTS, RFLAGS, RIP, RSP
from harness.testing.addresses import CALL_TOP, CALLER_BYTES, CALLER_START, RETURN_PAGE
from harness.testing.junk import Junk
from harness.testing.values import f32, i32, u32, vector, view_of
from harness.testing.vectors import VECTOR_NAMES, YMM_BYTES, Vectors

FRESH_JUNK = 16 << 10  # bytes of the stack below rsp that are filled with junk for each call
DEEP_JUNK = 256 << 10  # bytes of the stack that are filled once, when the program is loaded
MAX_STACK_BYTES = 64 << 10  # of arguments
LOW_HALF = 0xFFFF_FFFF

_RETURN_STUB = b"\x0f\x05\xc3"  # syscall; ret
_GAP_ABOVE_STACK = 64 * PAGE
# Where each kind of junk is taken from the junk pattern, so that no two kinds are alike.
_REGISTER_JUNK, _CALLER_JUNK, _PADDING_JUNK = 8, 512, 2048
_REGISTER_FILE = struct.Struct(f"<{len(NAMES)}Q")
_DOUBLE = struct.Struct("<d")

# For a call that has no arguments on the stack.
_PLAIN_RSP = CALLER_START - 8  # at the routine's entry
_STACK_START = _PLAIN_RSP - FRESH_JUNK
_STACK_PAGES = range(_STACK_START & -PAGE, CALL_TOP, PAGE)

_ARGUMENT_REGISTERS = SYSTEM_V.arguments
_SETTABLE_REGISTERS = {name: index for index, name in enumerate(NAMES[:16]) if index != RSP}
_LOWEST_INT64, _LOWEST_INT32 = -(1 << 63), -(1 << 31)


class Eightbytes(tuple[int | bytes, ...]):
    """A structure that is passed in registers if all of it fits, and otherwise on the stack.

    It holds an int for each general register that it needs, and bytes for each vector register.
    """


class OnStack(bytes):
    """A structure that is always copied to the stack."""


class Placement:
    """Which parts of the registers and the stack hold a call's arguments, and so are not junk.

    A general register that was set as a whole is not listed, since it visibly holds no junk.
    """

    def __init__(self) -> None:
        self.vectors: dict[int, bytes] = {}  # by register number: the low bytes that were set
        self.stack = bytearray()  # the arguments on the stack
        #: For each general register, or rflags, that was set only in part: a mask of those bits.
        self.given_bits: dict[int, int] = {}
        self.non_negative: set[int] = set()  # those of the same registers whose value is >= 0
        self.narrow_slots: list[int] = []  # the offsets in `stack` of 32-bit arguments


ONLY_WHOLE_REGISTERS = Placement()


class Frame:
    """Builds the registers and the stack for each call. Changes go in the memory's journal."""

    def __init__(self, machine: Machine, junk: Junk) -> None:
        self._memory = memory = machine.memory
        self._registers = machine.registers
        self._register_bytes = machine.registers.cast("B")
        self.vectors = Vectors(machine, junk)

        #: The junk for each general register, indexed like `Machine.registers`.
        self.junk = list[int](_REGISTER_FILE.unpack(junk.at(_REGISTER_JUNK, _REGISTER_FILE.size)))
        self.junk[RFLAGS] = junk.flags
        self.junk[RSP] = _PLAIN_RSP
        self._junk_bytes = _REGISTER_FILE.pack(*self.junk)

        self._below_arguments = junk.at(0, FRESH_JUNK) + RETURN_PAGE.to_bytes(8, "little")
        self._padding = junk.at(_PADDING_JUNK, 64)
        self._callers_frame = junk.at(_CALLER_JUNK, CALLER_BYTES)
        self._plain_stack = self._below_arguments + self._callers_frame

        memory.map(RETURN_PAGE, RETURN_PAGE + PAGE, READ | EXECUTE, "return")
        memory.store(RETURN_PAGE, _RETURN_STUB)
        memory.unmap(CALL_TOP, CALL_TOP + _GAP_ABOVE_STACK)
        memory.store(CALL_TOP - DEEP_JUNK, junk.at(0, DEEP_JUNK))
        self._callers_frame_view = memory.view(CALLER_START, CALLER_BYTES)

        # All that the fast path needs is worked out here, once.
        self._stack_view = memory.view(_STACK_START, len(self._plain_stack))
        self._rewind_vectors = machine.floating.rewind
        self._plain_effects = ("store", _STACK_START, self._plain_stack), self.vectors.junk_effect
        self._rsp_and_callee_saved = itemgetter(RSP, *SYSTEM_V.callee_saved)
        self._expected_on_return = (_PLAIN_RSP + 8, *(self.junk[i] for i in SYSTEM_V.callee_saved))

    def callers_frame_is_intact(self) -> bool:
        """Whether the stack above the call's own arguments is unchanged."""
        return self._callers_frame_view.tobytes() == self._callers_frame

    # The fast path: System V, with every argument in a register. If one of these methods cannot
    # take the arguments, it has changed nothing but the general registers.

    def build_for_ints(
        self, entry: int, values: Sequence[Any], keywords: Mapping[str, Any] | None = None
    ) -> bool:
        """Returns False unless each argument is a plain int for a whole general register."""
        registers = self._registers
        if len(values) > len(_ARGUMENT_REGISTERS):
            return False
        self._register_bytes[:] = self._junk_bytes
        for index, value in zip(_ARGUMENT_REGISTERS, values):  # noqa: B905
            if type(value) is not int or not _LOWEST_INT64 <= value <= MASK:
                return False
            registers[index] = value & MASK
        for name, value in keywords.items() if keywords else ():
            is_int64 = type(value) is int and _LOWEST_INT64 <= value <= MASK
            if not is_int64 or name not in _SETTABLE_REGISTERS:
                return False
            registers[_SETTABLE_REGISTERS[name]] = value & MASK
        self._build_plain_stack(entry)
        return True

    def build_for_numbers(self, entry: int, values: Sequence[Any]) -> Placement | None:
        """The same for int, i32, u32, float and f32. Returns None if it cannot take them."""
        registers, placement = self._registers, Placement()
        self._register_bytes[:] = self._junk_bytes
        free_registers = iter(_ARGUMENT_REGISTERS)
        for value in values:
            kind = type(value)
            if kind is float:
                placement.vectors[len(placement.vectors)] = _DOUBLE.pack(value)
            elif kind is f32:
                placement.vectors[len(placement.vectors)] = as_vector(value, YMM_BYTES)
            elif (index := next(free_registers, None)) is None:
                return None
            elif kind is int and _LOWEST_INT64 <= value <= MASK:
                registers[index] = value & MASK
            elif (kind is i32 or kind is u32) and _LOWEST_INT32 <= value <= LOW_HALF:
                registers[index] = (self.junk[index] & ~LOW_HALF) | (value & LOW_HALF)
                placement.given_bits[index] = LOW_HALF
                if value >= 0:
                    placement.non_negative.add(index)
            else:
                return None
        if len(placement.vectors) > SYSTEM_V.vector_arguments:
            return None
        self._build_plain_stack(entry)
        if placement.vectors:
            self.vectors.set(placement.vectors)
        return placement

    def _build_plain_stack(self, entry: int) -> None:
        """Do what `_build_stack` and `vectors.reset` do, for a call with no stack arguments."""
        self._registers[RIP] = entry
        self._stack_view[:] = self._plain_stack
        self._memory.note_changed(_STACK_PAGES)
        self._rewind_vectors(self.vectors.junk)
        if self._memory.journal is not None:
            self._memory.journal += self._plain_effects

    def fast_call_kept_the_rules(self, after: list[int]) -> bool:
        """A quick test of a routine that has returned. If it fails, checks.py finds out why."""
        return (
            self._rsp_and_callee_saved(after) == self._expected_on_return
            and not after[RFLAGS] & DIRECTION_FLAG
            and self._callers_frame_view.tobytes() == self._callers_frame
            and self.vectors.has_initial_controls()
        )

    # Any call

    def build(
        self, entry: int, values: Sequence[Any], keywords: Mapping[str, Any], convention: Convention
    ) -> Placement:
        """Set the machine at `entry`. Each buffer must already be replaced by its address."""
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
        """Put one argument in the next register of its kind, or else on the stack."""
        if isinstance(value, int):
            self._place_integer(value, cursor, placement)
        elif isinstance(value, Eightbytes):
            self._place_eightbytes(value, cursor, placement)
        elif isinstance(value, OnStack):
            placement.stack += self._padded(value, 8)
        else:
            data = as_vector(value, YMM_BYTES)
            if (number := cursor.next_vector()) is not None:
                placement.vectors[number] = data
            elif isinstance(value, vector):
                raise UsageError("this call has no vector register left for a vector argument")
            else:
                placement.stack += self._padded(data, 8)

    def _place_integer(self, value: int, cursor: ArgumentCursor, placement: Placement) -> None:
        if (index := cursor.next_integer()) is not None:
            self._set_general(index, value, placement)
        elif isinstance(value, i32):
            placement.narrow_slots.append(len(placement.stack))
            placement.stack += self._padded(_low_half(value).to_bytes(4, "little"), 8)
        else:
            placement.stack += _quadword(value).to_bytes(8, "little")

    def _place_eightbytes(
        self, parts: Eightbytes, cursor: ArgumentCursor, placement: Placement
    ) -> None:
        integers = sum(isinstance(part, int) for part in parts)
        fits = cursor.has_room(integers=integers, vectors=len(parts) - integers)
        for part in parts:
            if fits:
                self._place(part, cursor, placement)
            else:
                placement.stack += part.to_bytes(8, "little") if isinstance(part, int) else part

    def _padded(self, data: bytes, multiple: int) -> bytes:
        """`data`, with junk added to bring its length up to a multiple of `multiple`."""
        return data + self._padding[: -len(data) % multiple]

    def _build_stack(self, entry: int, arguments: bytes, convention: Convention) -> None:
        if len(arguments) > MAX_STACK_BYTES:
            raise UsageError(f"a call takes {MAX_STACK_BYTES >> 10} KiB of stack arguments at most")
        stack = self._plain_stack
        if arguments or convention.home_space:
            home_space = self._padding[: convention.home_space]
            arguments = self._padded(arguments, STACK_ALIGNMENT)
            stack = self._below_arguments + home_space + arguments + self._callers_frame
        self._memory.store(CALL_TOP - len(stack), stack)
        self._registers[RSP] = CALL_TOP - len(stack) + FRESH_JUNK
        self._registers[RIP] = entry

    def _set_general(self, index: int, value: Any, placement: Placement) -> None:
        """Set a whole general register, or for an i32 its low half."""
        if isinstance(value, i32):
            self._set_bits(index, LOW_HALF, _low_half(value), placement)
            if value >= 0:
                placement.non_negative.add(index)
        else:
            self._registers[index] = _quadword(value)

    def _set_bits(self, index: int, mask: int, bits: int, placement: Placement) -> None:
        """Replace the bits of a register that `mask` selects."""
        old = self._registers[index]
        still_holds_junk = old == self.junk[index] or index in placement.given_bits
        if still_holds_junk:
            placement.given_bits[index] = placement.given_bits.get(index, 0) | mask
        self._registers[index] = (old & ~mask) | bits

    def set_register(self, name: str, value: Any, placement: Placement) -> None:
        """Set a flag, a register or a part of one.

        A vector register is only noted in `placement`, to be given to `vectors.set` afterwards.
        """
        if name in VECTOR_NAMES:
            number, size = VECTOR_NAMES[name]
            placement.vectors[number] = as_vector(value, size)
            return
        if name in FLAGS:
            self._set_bits(RFLAGS, FLAGS[name], FLAGS[name] if value else 0, placement)
            return
        if not _is_settable(name):
            raise UsageError(f"{name} is not a register or a flag that a call can set")
        index, shift, width = PARTS[name]
        if width == 64:
            self._set_general(index, value, placement)
            return
        mask = ((1 << width) - 1) << shift
        self._set_bits(index, mask, _as_unsigned(value, width, name) << shift, placement)
        if value >= 0:
            placement.non_negative.add(index)


def _is_settable(name: str) -> bool:
    """Whether this names a general register other than rsp, or a part of one."""
    if name not in PARTS:
        return False
    index, _, _ = PARTS[name]
    return index != RSP


def _quadword(value: Any) -> int:
    """The 64 bits of an int, or the bit pattern of a float."""
    if isinstance(value, float):
        return int.from_bytes(as_vector(value, 8), "little")
    return _as_unsigned(value, 64, "a register")


def _low_half(value: i32) -> int:
    return _as_unsigned(value, 32, "an i32 or u32")


def _as_unsigned(value: Any, bits: int, destination: str) -> int:
    """A signed or unsigned int in two's complement. `destination` is for the error message."""
    if not isinstance(value, int) or not -(1 << (bits - 1)) <= value < (1 << bits):
        raise UsageError(f"{value!r} does not fit in {destination}, which has {bits} bits")
    return value % (1 << bits)


def as_vector(value: Any, size: int) -> bytes:
    """The bytes of a float or a buffer, for the low end of a vector register of `size` bytes."""
    if isinstance(value, f32):
        try:
            return struct.pack("<f", value)
        except OverflowError:
            raise UsageError(f"{value!r} does not fit in a single-precision float") from None
    if isinstance(value, float):
        return _DOUBLE.pack(value)
    if isinstance(value, int | str | list | tuple | None) or view_of(value).nbytes > size:
        raise UsageError(
            f"that vector register takes a float, or up to {size} bytes, not {value!r}"
        )
    return view_of(value).tobytes()
