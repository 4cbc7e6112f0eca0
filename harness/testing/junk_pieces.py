"""The separate pieces of junk that a call begins with, and how to remove each for a rerun."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from harness.machine.cpu import Machine
from harness.machine.registers import ARITHMETIC_FLAGS, MASK, NAMES, RFLAGS, RSP, signed
from harness.testing.addresses import CALL_TOP
from harness.testing.call import Call
from harness.testing.frame import DEEP_JUNK, LOW_HALF, Frame
from harness.testing.vectors import YMM_BYTES


class JunkPiece(NamedTuple):
    """The junk in one register or one part of the stack."""

    description: str  # the words that follow "the junk that the harness put in"
    clear: Callable[[], None]  # replaces it with zeros, or with an argument's sign


#: This junk is not there at the start, so the rerun has to leave it out as it goes.
AFTER_PYTHON_CALLS = JunkPiece(
    "the scratch registers after a call of a Python function", clear=lambda: None
)


def junk_pieces(call: Call, frame: Frame, machine: Machine) -> list[JunkPiece]:
    """All of a call's junk. `frame` and `machine` are those of the rerun."""
    return [
        *_in_general_registers(call, frame, machine),
        _in_flags(call, machine),
        *_in_vector_registers(call, frame),
        *_on_the_stack(call, machine),
        *([AFTER_PYTHON_CALLS] if call.answers else []),
    ]


def _in_general_registers(call: Call, frame: Frame, machine: Machine) -> Iterator[JunkPiece]:
    """A register has junk if it holds no argument, or an argument of fewer than 64 bits."""
    placement = call.placement
    for index, value in enumerate(call.registers[:16]):
        name, given_bits = NAMES[index], placement.given_bits.get(index)
        if given_bits == LOW_HALF:
            description = f"the upper half of {name}, whose argument has only 32 bits"
            is_non_negative = index in placement.non_negative
            clean = value & LOW_HALF if is_non_negative else signed(value, 32) & MASK
        elif given_bits:
            description, clean = f"the part of {name} that the call did not set", value & given_bits
        elif value == frame.junk[index] and index != RSP:
            description, clean = f"{name}, which holds no argument", 0
        else:
            continue
        yield JunkPiece(description, partial(machine.set, name, clean))


def _in_flags(call: Call, machine: Machine) -> JunkPiece:
    junk_flags = ARITHMETIC_FLAGS & ~call.placement.given_bits.get(RFLAGS, 0)
    clean = call.registers[RFLAGS] & ~junk_flags
    return JunkPiece("the flags", partial(machine.set, "rflags", clean))


def _in_vector_registers(call: Call, frame: Frame) -> Iterator[JunkPiece]:
    for number in range(16):
        argument = call.placement.vectors.get(number, b"")
        clear = partial(frame.vectors.set, {number: argument.ljust(YMM_BYTES, b"\0")})
        if not argument:
            yield JunkPiece(f"xmm{number} (ymm{number}), which holds no argument", clear)
        elif len(argument) < YMM_BYTES:
            yield JunkPiece(f"xmm{number} above its {len(argument)}-byte argument", clear)


def _on_the_stack(call: Call, machine: Machine) -> Iterator[JunkPiece]:
    """The junk below rsp, in the home space, and beside 32-bit arguments."""
    rsp, store = call.registers[RSP], machine.memory.store
    bottom = CALL_TOP - DEEP_JUNK
    clear = partial(store, bottom, bytes(rsp - bottom))
    yield JunkPiece("the stack below rsp, which it reads before writing", clear)

    home_space = call.options.abi.home_space
    if home_space:
        yield JunkPiece("the home space", partial(store, rsp + 8, bytes(home_space)))

    for slot in call.placement.narrow_slots:
        value = int.from_bytes(call.placement.stack[slot : slot + 4], "little", signed=True)
        offset = 8 + home_space + slot
        clear = partial(store, rsp + offset, value.to_bytes(8, "little", signed=True))
        yield JunkPiece(f"the upper half of the 32-bit argument at [rsp+{offset}]", clear)
