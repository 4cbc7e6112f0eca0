"""The frame that Linux puts on the stack for a signal handler: `struct rt_sigframe`.

From the lowest address up, it holds the handler's return address, a `ucontext` with the interrupted
registers, a `siginfo`, and the floating-point state.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from harness.linux.services import Services
from harness.machine.faults import PAGE_FAULT
from harness.machine.isa.floating import image
from harness.machine.memory import USER_END, BadAddress, Memory
from harness.machine.registers import NAMES, RFLAGS, RSP, USER_CODE, USER_DATA, USER_FLAGS

_SAVED_NAMES = (
    *("r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"),
    *("rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "rflags"),
)
_SAVED_REGISTERS = [NAMES.index(name) for name in _SAVED_NAMES]

# The three parts of a `ucontext`.
_HEAD = struct.Struct("<QQQI4xQ")  # uc_flags, uc_link, and the alternate stack
_REGISTERS = struct.Struct(f"<{len(_SAVED_REGISTERS)}Q")
_TAIL = struct.Struct("<H4xHQQQQQ64xQ")  # cs, ss, err, trapno, oldmask, cr2, fpstate, uc_sigmask
_UCONTEXT_SIZE = _HEAD.size + _REGISTERS.size + _TAIL.size
_UC_FLAGS = 7  # UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS

UCONTEXT_OFFSET = 8  # after the return address
SIGINFO_OFFSET = UCONTEXT_OFFSET + _UCONTEXT_SIZE

# The floating-point state is an XSAVE image. Linux describes it in some bytes of the image that
# the CPU leaves to software, and puts a second magic number after it.
_END_MAGIC = b"EXPF"
_FLOATS_SIZE = image.SIZE + len(_END_MAGIC)
_X87_SSE_AND_AVX = 7
_DESCRIPTION = struct.pack("<4sIQI", b"SXPF", _FLOATS_SIZE, _X87_SSE_AND_AVX, image.SIZE)
_DESCRIPTION_OFFSET = 464


class FaultDetails(NamedTuple):
    """What a `ucontext` says of the CPU exception behind a signal."""

    vector: int
    error_code: int
    address: int  # used only for a page fault


def _align_down(address: int, alignment: int) -> int:
    return address - address % alignment


def push(
    services: Services,
    stack_top: int,
    *,
    return_address: int,
    siginfo: bytes,
    alternate_stack: tuple[int, int, int],
    mask: int,
    fault: FaultDetails,
) -> int:
    """Save the CPU's state below `stack_top`, and reset the floating-point unit for the handler.

    `alternate_stack` is a start, flags and a size. `mask` is the set of signals to block after the
    handler has returned. Returns the frame's address.
    """
    machine = services.machine
    floats = _align_down(stack_top - _FLOATS_SIZE, 64)
    # A handler begins like any function, with rsp 8 below a multiple of 16.
    frame = _align_down(floats - SIGINFO_OFFSET - len(siginfo), 16) - 8
    if frame < 0 or stack_top > USER_END:
        raise BadAddress(stack_top)
    cr2 = fault.address if fault.vector == PAGE_FAULT else 0
    ucontext = (
        _HEAD.pack(_UC_FLAGS, 0, *alternate_stack)
        + _REGISTERS.pack(*(machine.registers[index] for index in _SAVED_REGISTERS))
        + _TAIL.pack(USER_CODE, USER_DATA, fault.error_code, fault.vector, mask, cr2, floats, mask)
    )
    machine.memory.write(floats, _with_description(machine.floating.save()))
    machine.memory.write(frame, return_address.to_bytes(8, "little") + ucontext + siginfo)
    services.perform("fpu", image.INITIAL)
    return frame


def pop(services: Services) -> int:
    """Restore the CPU's state from the `ucontext` at rsp. Returns the signal mask that it holds."""
    memory, registers = services.memory, services.machine.registers
    ucontext = memory.read(registers[RSP], _UCONTEXT_SIZE)
    *_, floats, mask = _TAIL.unpack_from(ucontext, _HEAD.size + _REGISTERS.size)
    services.perform("fpu", _read_floats(memory, floats))
    privileged_flags = registers[RFLAGS] & ~USER_FLAGS
    values = _REGISTERS.unpack_from(ucontext, _HEAD.size)
    for index, value in zip(_SAVED_REGISTERS, values, strict=True):
        registers[index] = value
    registers[RFLAGS] = privileged_flags | (registers[RFLAGS] & USER_FLAGS)
    return int(mask)


def _with_description(xsave_image: bytes) -> bytes:
    before = xsave_image[:_DESCRIPTION_OFFSET]
    after = xsave_image[_DESCRIPTION_OFFSET + len(_DESCRIPTION) :]
    return before + _DESCRIPTION + after + _END_MAGIC


def _read_floats(memory: Memory, address: int) -> bytes:
    """A frame that a program has built itself may have no such state, or only FXSAVE's part."""
    if not address:
        return image.INITIAL
    is_xsave = memory.read(address + _DESCRIPTION_OFFSET, len(_DESCRIPTION)) == _DESCRIPTION
    return memory.read(address, image.SIZE if is_xsave else image.LEGACY_SIZE)
