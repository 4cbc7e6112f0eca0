"""The instructions that store or load floating-point settings and state, in Python."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.binary.elf import READ, WRITE
from harness.machine.faults import GENERAL_PROTECTION, MISALIGNED, X87, GuestFault
from harness.machine.instruction import Instruction
from harness.machine.isa.floating import image
from harness.machine.isa.floating.state import FloatingState
from harness.machine.isa.floating.words import EXCEPTIONS, X87_FLAGS
from harness.machine.registers import RAX

if TYPE_CHECKING:
    from harness.machine.isa.interfaces import Processor

_STACK_BYTES = 80
_RESERVED = 0xFFFF_0000  # the unused upper half of a field is stored as ones
_ALL_EMPTY = 0xFFFF  # as a tag word
#: By size: control, status and tag words; the last instruction's address; its opcode (in the
#: upper half, if there is one); its operand's address. The segments are stored as zeros.
_ENVIRONMENTS = {14: struct.Struct("<7H"), 28: struct.Struct("<7I")}

# Where each part of the state lies in the image of `xsave`.
_X87_PLACES = (slice(0, image.MXCSR), slice(image.ST0, image.XMM0))
_MXCSR_PLACE = slice(image.MXCSR, image.ST0)
_PLACES = {
    image.X87_PART: _X87_PLACES,
    image.SSE_PART: (slice(image.XMM0, image.UNUSED),),
    image.AVX_PART: (slice(image.YMM_UPPER, image.SIZE),),
}
_HAS_MXCSR = image.SSE_PART | image.AVX_PART
_UPPER_ADDRESS_HALVES = (slice(12, 16), slice(20, 24))  # only the `64` forms have them


class _Step:
    """One instruction, while it is carried out by the method that has its name."""

    def __init__(self, machine: Processor, instruction: Instruction) -> None:
        self.registers = machine.registers
        self.memory = machine.memory
        self.state = machine.floating
        self.is_64 = instruction.mnemonic.endswith("64")
        self.size = instruction.memory.size if instruction.memory else 0
        self.address = machine.address_of(instruction.memory) if instruction.memory else 0

    def read_number(self) -> int:
        return int.from_bytes(self.memory.read(self.address, self.size), "little")

    def wait(self) -> None:
        if self.state.x87_pending:
            raise GuestFault(X87)

    def ldmxcsr(self) -> None:
        self.state.mxcsr = _checked_mxcsr(self.read_number())

    def fldcw(self) -> None:
        self.wait()
        self.state.control = self.read_number()

    def fnstsw(self) -> None:
        self.state.settle_c1()  # so that the guest can answer next time
        status = self.state.status
        if self.size:
            self.memory.write(self.address, status.to_bytes(2, "little"))
        else:
            self.registers[RAX] = self.registers[RAX] & ~0xFFFF | status

    def fnclex(self) -> None:
        self.state.status &= ~X87_FLAGS

    def fninit(self) -> None:
        state = self.state
        state.status, state.control, state.tags = 0, image.INITIAL_CONTROL, _ALL_EMPTY
        state.last_instruction = 0, 0, 0

    def fnstenv(self) -> None:
        self.memory.write(self.address, _environment(self.state, self.size))
        self.state.control |= EXCEPTIONS

    def fldenv(self) -> None:
        self.wait()
        _load_environment(self.state, self.memory.read(self.address, self.size))

    def fnsave(self) -> None:
        stack = b"".join(self.state.st(place).to_bytes(10, "little") for place in range(8))
        self.memory.write(self.address, _environment(self.state, self.size - _STACK_BYTES) + stack)
        self.fninit()

    def frstor(self) -> None:
        self.wait()
        saved = self.memory.read(self.address, self.size)
        self.state.tags = _ALL_EMPTY
        environment, stack = saved[:-_STACK_BYTES], saved[-_STACK_BYTES:]
        _, status, *_ = _ENVIRONMENTS[len(environment)].unpack(environment)
        self.state.status = status  # first, as it says which register is st0
        for place in range(8):
            self.state.set_st(place, int.from_bytes(stack[10 * place :][:10], "little"))
        _load_environment(self.state, environment)

    def fxsave(self) -> None:
        self._require_area(16, image.LEGACY_SIZE, WRITE)
        self.memory.write(self.address, self._narrowed(self.state.save())[: image.UNUSED])

    def fxrstor(self) -> None:
        self._require_area(16, image.LEGACY_SIZE, READ)
        saved = self._narrowed(self.memory.read(self.address, image.UNUSED))
        self._load(saved + self.state.save()[image.UNUSED :])

    def xsave(self) -> None:
        parts = self.registers[RAX] & image.ALL_PARTS
        places = [place for part in _PLACES if parts & part for place in _PLACES[part]]
        if parts & _HAS_MXCSR:
            places.append(_MXCSR_PLACE)
        self._require_area(64, _area_size(parts), WRITE)
        saved = self._narrowed(self.state.save())
        for place in places:
            self.memory.write(self.address + place.start, saved[place])
        (in_use,) = self.memory.read(self.address + image.HEADER, 1)
        self.memory.write(self.address + image.HEADER, bytes([in_use | parts]))

    def xrstor(self) -> None:
        parts = self.registers[RAX] & image.ALL_PARTS
        self._require_area(64, image.YMM_UPPER, READ)
        header = self.memory.read(self.address + image.HEADER, 24)
        in_use = int.from_bytes(header, "little")
        if in_use & ~image.ALL_PARTS:
            raise GuestFault(GENERAL_PROTECTION)
        saved = self._narrowed(self.memory.read(self.address, _area_size(parts & in_use)))
        merged = bytearray(self.state.save())
        for part, places in _PLACES.items():
            if parts & part:
                source = saved if in_use & part else image.INITIAL
                for place in places:
                    merged[place] = source[place]
        if parts & _HAS_MXCSR:
            merged[_MXCSR_PLACE] = saved[_MXCSR_PLACE]
        self._load(bytes(merged))

    def _require_area(self, alignment: int, size: int, access: int) -> None:
        if self.address % alignment:
            raise GuestFault(GENERAL_PROTECTION, self.address, MISALIGNED)
        self.memory.require(self.address, size, access)

    def _narrowed(self, saved: bytes) -> bytes:
        """A saved state with its addresses cut to 32 bits, unless this is a `64` form."""
        if self.is_64:
            return saved
        changed = bytearray(saved)
        for place in _UPPER_ADDRESS_HALVES:
            changed[place] = bytes(4)
        return bytes(changed)

    def _load(self, saved: bytes) -> None:
        _checked_mxcsr(image.SSE_HEAD.unpack_from(saved, image.MXCSR)[0])
        self.state.load(saved)


def _area_size(parts: int) -> int:
    return image.SIZE if parts & image.AVX_PART else image.YMM_UPPER


def _checked_mxcsr(value: int) -> int:
    if value & ~image.MXCSR_MASK:
        raise GuestFault(GENERAL_PROTECTION)
    return value


def _environment(state: FloatingState, size: int) -> bytes:
    """What `fnstenv` stores, in 14 or 28 bytes."""
    opcode, address, operand = state.last_instruction
    words = (state.control | _RESERVED, state.status | _RESERVED, state.tags | _RESERVED)
    field_bytes = size // 7
    mask = (1 << 8 * field_bytes) - 1
    fields = (*words, address, opcode << 16, operand, _RESERVED)
    return _ENVIRONMENTS[size].pack(*(field & mask for field in fields))


def _load_environment(state: FloatingState, saved: bytes) -> None:
    control, status, tags, address, opcode, operand, _ = _ENVIRONMENTS[len(saved)].unpack(saved)
    state.control, state.status, state.tags = control, status, tags
    state.last_instruction = opcode >> 16, address, operand


def carry_out(machine: Processor, instruction: Instruction) -> None:
    name = instruction.mnemonic.removeprefix("v").removesuffix("64").removesuffix("opt")
    method: Callable[[_Step], None] = getattr(_Step, name)
    method(_Step(machine, instruction))
