"""The x87, SSE and AVX registers, with the values that a real CPU would show.

Unicorn's own accessors are wrong about the flags, so everything here goes through the window.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable

from harness.machine import private
from harness.machine.engine import Engine
from harness.machine.faults import X87
from harness.machine.isa.floating import image, record, window
from harness.machine.isa.floating.window import X87_STRIDE, XMM_STRIDE
from harness.machine.isa.floating.words import (
    C1,
    CONDITION,
    CONTROL_ALWAYS_SET,
    CONTROL_BITS,
    DENORMAL,
    DENORMALS_ARE_ZERO,
    EXCEPTIONS,
    FLUSH_TO_ZERO,
    INEXACT,
    INVALID,
    MASKS_AT,
    MODE_BITS,
    OVERFLOW,
    PENDING,
    ROUNDING_AT,
    STACK_FAULT,
    TOP_AT,
    UNDERFLOW,
    X87_FLAGS,
    ZERO_DIVIDE,
)

RECORD_BYTES = 32
RECORD = private.state(RECORD_BYTES)  # see record.py
NOTE = RECORD + record.NOTE_BYTE

# Unicorn's tags are FULL and EMPTY. A replacement leaves an x87 instruction to Unicorn only if
# the tags are as it expects, so one more tag keeps Unicorn from the values that it mishandles.
FULL, EMPTY, UNUSUAL = 0, 1, 2

# The tags that a program sees.
_TAG_NORMAL, _TAG_ZERO, _TAG_SPECIAL, _TAG_EMPTY = range(4)
# The parts of an 80-bit number. arithmetic.py knows them too, but a start should not import that.
_MAGNITUDE, _TOP_EXPONENT, _INTEGER_BIT, _QUIET_NAN = (1 << 79) - 1, 0x7FFF, 1 << 63, 3 << 62

#: Linux's `si_code` for each exception, in the order in which it looks for them.
_SIGNAL_CODES = (
    (INVALID, 7),  # FPE_FLTINV
    (ZERO_DIVIDE, 3),  # FPE_FLTDIV
    (OVERFLOW, 4),  # FPE_FLTOVF
    (UNDERFLOW | DENORMAL, 5),  # FPE_FLTUND
    (INEXACT, 6),  # FPE_FLTRES
)
#: Unicorn's number for each precision in the control word: the bits of the format that has it.
_PRECISIONS = (32, 80, 64, 80)
_REDO_TABLE_BYTES = 256
#: A mask for the eight x87 registers, without the 6 bytes of padding after each.
_WITHOUT_PADDING = int.from_bytes((b"\xff" * 10 + bytes(6)) * 8, "little")
_UPPER_BYTES = 16 * 16
_WINDOW_IN_CHECKPOINT = _UPPER_BYTES + RECORD_BYTES
_ALL_EMPTY = bytes([EMPTY]) * 8
_STACK_BYTES = 8 * X87_STRIDE
_WORD, _QUAD = struct.Struct("<H"), struct.Struct("<Q")
_LOW_HALF = (1 << 128) - 1


def _is_unusual(value: int) -> bool:
    """Whether 80 bits are a signaling NaN or an obsolete encoding, which Unicorn mishandles."""
    exponent, significand = divmod(value & _MAGNITUDE, 1 << 64)
    if exponent == _TOP_EXPONENT and _INTEGER_BIT < significand < _QUIET_NAN:
        return True
    return bool(exponent) != bool(significand & _INTEGER_BIT)


def _architectural_tag(value: int) -> int:
    """What the tag word says of a register that holds these 80 bits."""
    if not value & _MAGNITUDE:
        return _TAG_ZERO
    exponent, significand = divmod(value & _MAGNITUDE, 1 << 64)
    is_normal = 0 < exponent < _TOP_EXPONENT and significand & _INTEGER_BIT
    return _TAG_NORMAL if is_normal else _TAG_SPECIAL


class FloatingState:
    """One machine's x87, SSE and AVX registers."""

    def __init__(self, engine: Engine, upper: memoryview, last_instruction: memoryview) -> None:
        """Both views are of the guest's private memory: `upper` has the upper halves of the ymm
        registers, and `last_instruction` is the RECORD."""
        self._engine = engine  # The window is the engine's memory, and must not outlive it.
        #: The host address of the window.
        self.window, self._at = window.open_window(engine)
        memory = (ctypes.c_char * window.SIZE).from_address(self.window)
        self._bytes = memoryview(memory).cast("B")
        self._upper, self._record = upper, last_instruction
        self._tags = self._bytes[self._at.tags :][:8]
        self._stack = self._bytes[self._at.registers :][:_STACK_BYTES]
        self._xmm = self._bytes[self._at.xmm :][: 16 * XMM_STRIDE]
        quads, step = self._xmm.cast("Q"), XMM_STRIDE // 8
        self._xmm_low, self._xmm_high = quads[0::step], quads[1::step]
        self._used = self._bytes[: self._at.redo_table + _REDO_TABLE_BYTES]
        gap = self._at.mxcsr - self._at.tags - 8
        #: Reads the x87 control word, the tags and MXCSR at once.
        self._controls = struct.Struct(f"<{self._at.control}xH8s{gap}xH")
        #: Called whenever a change here leaves `careful` true.
        self.on_careful: Callable[[], None] = lambda: None
        self.load(image.INITIAL)

    @property
    def careful(self) -> bool:
        """Whether the state needs careful replacements: an exception is unmasked, denormals are
        flushed to zero, or the x87 holds an unusual value or has had a stack fault."""
        watched = self._word(self._at.mxcsr) & MODE_BITS != image.INITIAL_MXCSR
        x87_watched = ~self.control & EXCEPTIONS or self.x87_flags & STACK_FAULT
        return bool(watched or x87_watched) or UNUSUAL in self._tags

    def signal_code(self, vector: int) -> int:
        """Linux's `si_code` for the SIGFPE of an x87 or SIMD exception."""
        if vector == X87:
            raised = self.x87_flags & ~self.control
        else:
            raised = self.mxcsr & ~(self.mxcsr >> MASKS_AT)
        return next((code for flags, code in _SIGNAL_CODES if raised & flags), 0)

    def _word(self, offset: int) -> int:
        return self._bytes[offset] | self._bytes[offset + 1] << 8

    # SSE and AVX

    @property
    def mxcsr(self) -> int:
        gathered = self._bytes[self._at.sse + window.FLAGS]
        return self._word(self._at.mxcsr) | gathered & EXCEPTIONS

    @mxcsr.setter
    def mxcsr(self, value: int) -> None:
        memory, sse, table = self._bytes, self._at.sse, self._at.redo_table
        unmasked = ~value >> MASKS_AT & EXCEPTIONS
        _WORD.pack_into(memory, self._at.mxcsr, value & image.MXCSR_MASK)
        memory[sse + window.ROUNDING] = value >> ROUNDING_AT & 3
        memory[sse + window.FLAGS] = settled = value & EXCEPTIONS & ~unmasked
        # Unicorn's flushing is not quite x86's, so it serves only to detect denormals.
        memory[sse + window.FLUSH_OPERANDS] = bool(value & DENORMALS_ARE_ZERO | unmasked & DENORMAL)
        memory[sse + window.FLUSH_RESULTS] = bool(value & FLUSH_TO_ZERO | unmasked & UNDERFLOW)
        # With unusual settings, any change of Unicorn's flags makes Python redo the instruction.
        watched = value & MODE_BITS != image.INITIAL_MXCSR
        memory[table : table + _REDO_TABLE_BYTES] = bytes([watched]) * _REDO_TABLE_BYTES
        memory[table + settled] = False
        if watched:
            self.on_careful()

    @property
    def mxcsr_before_attempt(self) -> int:
        """MXCSR as it was before an instruction that Unicorn has tried and Python now redoes.

        With unusual settings, the attempt may have raised wrong flags. Every earlier flag was then
        set through the setter, so the value that was last loaded is the right one.
        """
        loaded = self._word(self._at.mxcsr)
        return self.mxcsr if loaded & MODE_BITS == image.INITIAL_MXCSR else loaded

    def xmm(self, number: int) -> int:
        return self._xmm_low[number] | self._xmm_high[number] << 64

    def set_xmm(self, number: int, value: int) -> None:
        self._xmm_high[number], self._xmm_low[number] = divmod(value, 1 << 64)

    def ymm(self, number: int) -> int:
        upper = int.from_bytes(self._upper[16 * number : 16 * number + 16], "little")
        return self.xmm(number) | upper << 128

    def set_ymm(self, number: int, value: int) -> None:
        self._upper[16 * number : 16 * number + 16] = (value >> 128).to_bytes(16, "little")
        self.set_xmm(number, value & _LOW_HALF)

    # The x87's words

    @property
    def control(self) -> int:
        return self._word(self._at.control)

    @control.setter
    def control(self, value: int) -> None:
        status = self.status
        self._set_control(value)
        self.status = status

    def _set_control(self, value: int) -> None:
        memory, x87 = self._bytes, self._at.x87
        _WORD.pack_into(memory, self._at.control, value & CONTROL_BITS | CONTROL_ALWAYS_SET)
        memory[x87 + window.ROUNDING] = value >> 10 & 3
        memory[x87 + window.PRECISION] = _PRECISIONS[value >> 8 & 3]
        if ~value & EXCEPTIONS:
            self.on_careful()

    @property
    def x87_flags(self) -> int:
        """The exception and stack-fault flags. They are kept where Unicorn gathers its own."""
        return self._bytes[self._at.x87 + window.FLAGS] & X87_FLAGS

    @property
    def x87_pending(self) -> bool:
        """Whether the next waiting instruction is to raise an exception."""
        return bool(self.x87_flags & ~self.control & EXCEPTIONS)

    @property
    def top(self) -> int:
        return self._bytes[self._at.top]

    @property
    def status(self) -> int:
        return self.status_without_c1 | (C1 if self._c1_is_set() else 0)

    @status.setter
    def status(self, value: int) -> None:
        memory = self._bytes
        memory[self._at.top] = value >> TOP_AT & 7
        memory[self._at.x87 + window.FLAGS] = value & X87_FLAGS
        # Unicorn's `fwait` raises the exception if it finds PENDING here.
        _WORD.pack_into(memory, self._at.status, value & CONDITION | self._pending_bits())
        self._record[record.NOTE_BYTE] &= record.BELOW_NOTE  # The note is now C1_IN_STATUS.
        if value & STACK_FAULT:
            self.on_careful()

    def _c1_is_set(self) -> bool:
        note = record.note_in(self._record[record.NOTE_BYTE])
        if note == record.C1_IN_STATUS:
            return bool(self._word(self._at.status) & C1)
        if note in (record.C1_CLEAR, record.C1_SET):
            return note == record.C1_SET
        from harness.machine.isa.floating.exact_c1 import was_rounded_up

        old = int.from_bytes(self._record[record.OLD_VALUE :][:10], "little")
        source = int.from_bytes(self._bytes[self._at.source :][:10], "little")
        return was_rounded_up(note, self.control, old, (source, self.st(0), self.st(7)))

    def _pending_bits(self) -> int:
        return PENDING if self.x87_pending else 0

    def settle_c1(self) -> None:
        """Work out C1 now and store it in the status word, in place of the record's note."""
        status = self.status
        self.status = status

    @property
    def status_without_c1(self) -> int:
        condition = self._word(self._at.status) & CONDITION & ~C1
        return condition | self.top << TOP_AT | self.x87_flags | self._pending_bits()

    @property
    def tags(self) -> int:
        """The tag word, with two bits for each register."""
        word = 0
        for number in range(8):
            tag = _TAG_EMPTY if self.is_empty(number) else _architectural_tag(self.register(number))
            word |= tag << 2 * number
        return word

    @tags.setter
    def tags(self, word: int) -> None:
        full = (number for number in range(8) if word >> 2 * number & 3 != _TAG_EMPTY)
        self._set_full(sum(1 << number for number in full))

    def _full(self) -> int:
        """A bit for each register that is not empty."""
        return sum(1 << number for number, tag in enumerate(self._tags) if not tag & EMPTY)

    def _set_full(self, full: int) -> None:
        self._tags[:] = _ALL_EMPTY
        for number in range(full.bit_length()):
            if full >> number & 1:
                self.set_empty(number, empty=False)

    def x87_is_empty(self) -> bool:
        return self._tags == _ALL_EMPTY

    @property
    def last_instruction(self) -> tuple[int, int, int]:
        """The opcode, the address and the operand's address of the last x87 instruction."""
        address, opcode, _ = record.unpack(*_QUAD.unpack_from(self._record))
        return opcode, address, _QUAD.unpack_from(self._bytes, self._at.operand_address)[0]

    @last_instruction.setter
    def last_instruction(self, last: tuple[int, int, int]) -> None:
        opcode, address, operand_address = last
        note = record.note_in(self._record[record.NOTE_BYTE])
        _QUAD.pack_into(self._record, 0, record.pack(address, opcode, note))
        _QUAD.pack_into(self._bytes, self._at.operand_address, operand_address)

    # The x87's registers

    def register(self, number: int) -> int:
        """The 80 bits of a register, by its own number and not its place on the stack."""
        start = X87_STRIDE * number
        return int.from_bytes(self._stack[start : start + 10], "little")

    def st(self, index: int) -> int:
        """The 80 bits of st(index), even if it is empty."""
        return self.register((self.top + index) % 8)

    def set_st(self, index: int, value: int) -> None:
        """Change the 80 bits of st(index). An empty register stays empty."""
        self.settle_c1()  # It may still depend on the old value.
        self.write_register((self.top + index) % 8, value)

    def mm(self, number: int) -> int:
        return self.register(number) & (1 << 64) - 1

    def set_mm(self, number: int, value: int) -> None:
        self.set_st(number - self.top, 0xFFFF << 64 | value)

    def is_empty(self, number: int) -> bool:
        """Like `set_empty` and `write_register`, this takes a register's own number."""
        return bool(self._tags[number] & EMPTY)

    def set_empty(self, number: int, empty: bool) -> None:
        if not empty and _is_unusual(self.register(number)):
            self._tags[number] = UNUSUAL
            self.on_careful()
        else:
            self._tags[number] = EMPTY if empty else FULL

    def write_register(self, number: int, value: int) -> None:
        start = X87_STRIDE * number
        self._stack[start : start + 10] = value.to_bytes(10, "little")
        self.set_empty(number, self.is_empty(number))

    # The whole state

    def has_initial_controls(self) -> bool:
        """Whether MXCSR's control bits and the x87 control word are the initial ones, and the
        x87 stack is empty."""
        control, tags, mxcsr = self._controls.unpack_from(self._bytes)
        is_initial = control == image.INITIAL_CONTROL and tags == _ALL_EMPTY
        return bool(is_initial and mxcsr & ~EXCEPTIONS == image.INITIAL_MXCSR)

    def checkpoint(self) -> bytes:
        """The whole state in a private layout. This and `rewind` are far quicker than `save`."""
        return b"".join((self._upper, self._record, self._used))

    def rewind(self, checkpoint: bytes) -> None:
        """Go back to a checkpoint, which must be one of this machine's."""
        self._upper[:] = checkpoint[:_UPPER_BYTES]
        self._record[:] = checkpoint[_UPPER_BYTES:_WINDOW_IN_CHECKPOINT]
        self._used[:] = checkpoint[_WINDOW_IN_CHECKPOINT:]

    @staticmethod
    def ymm_in(checkpoint: bytes, number: int) -> bytes:
        """The 32 bytes that a ymm register had at a checkpoint."""
        start = _WINDOW_IN_CHECKPOINT + window.layout().xmm + XMM_STRIDE * number
        return checkpoint[start : start + 16] + checkpoint[16 * number : 16 * number + 16]

    def save(self) -> bytes:
        """The state as `xsave64` stores it. The first 512 bytes are what `fxsave64` stores."""
        head = image.X87_HEAD.pack(self.control, self.status, self._full(), *self.last_instruction)
        split = X87_STRIDE * self.top
        stack = int.from_bytes(b"".join((self._stack[split:], self._stack[:split])), "little")
        xmm = memoryview(bytearray(256)).cast("Q")
        xmm[0::2], xmm[1::2] = self._xmm_low, self._xmm_high
        sse_head = image.SSE_HEAD.pack(self.mxcsr, image.MXCSR_MASK)
        registers = (stack & _WITHOUT_PADDING).to_bytes(_STACK_BYTES, "little")
        return b"".join((head, sse_head, registers, xmm, image.MIDDLE, self._upper))

    def load(self, saved: bytes) -> None:
        """Take all of what `save` gave, or its first 512 bytes, which clear the upper halves."""
        control, status, full, opcode, address, operand = image.X87_HEAD.unpack_from(saved)
        self._set_control(control)
        self.status = status
        self.last_instruction = opcode, address, operand
        split = image.XMM0 - X87_STRIDE * self.top
        self._stack[:] = saved[split : image.XMM0] + saved[image.ST0 : split]
        self._set_full(full)
        self.mxcsr = image.SSE_HEAD.unpack_from(saved, image.MXCSR)[0]
        xmm = memoryview(saved)[image.XMM0 : image.UNUSED].cast("Q")
        self._xmm_low[:], self._xmm_high[:] = xmm[0::2], xmm[1::2]
        self._upper[:] = saved[image.YMM_UPPER : image.SIZE] or bytes(_UPPER_BYTES)
