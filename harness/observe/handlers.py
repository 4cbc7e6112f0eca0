"""Signal handlers, recognised by the frame that the kernel builds for them. A replay has no kernel
to ask."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from harness.linux.events import Event
from harness.linux.numbers import SIGNAL_NAMES
from harness.machine.isa.floating import image
from harness.machine.memory import Memory
from harness.machine.registers import NAMES, RDX, RSP, USER_CODE, USER_DATA

#: A signal's frame, from the handler's return address on: the saved registers, then cs and ss.
_FRAME = struct.Struct("<48x18QH4xH")
_SAVED = (*NAMES[8:16], "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "rflags")
_POSITIONS = [_SAVED.index(name) for name in NAMES]


def interrupted(memory: Memory, slot: int) -> list[int] | None:
    """The registers that a signal interrupted, if `slot` holds its handler's return address."""
    frame = memory.peek(slot, _FRAME.size)
    if len(frame) < _FRAME.size:
        return None
    *saved, code_segment, stack_segment = _FRAME.unpack(frame)
    if (code_segment, stack_segment) != (USER_CODE, USER_DATA):
        return None
    return [saved[position] for position in _POSITIONS]


def entering(memory: Memory, registers: Sequence[int]) -> list[int] | None:
    """The registers that a signal interrupted, if these are the ones that its handler starts with:
    rdx then points to the frame."""
    return interrupted(memory, registers[RSP]) if registers[RDX] == registers[RSP] + 8 else None


def delivers(event: Event | None) -> bool:
    """Whether the kernel entered a handler: it gives each a fresh FPU and a frame."""
    effects = event.effects if event else []
    resets = any(effect[0] == "fpu" and image.INITIAL.startswith(effect[1]) for effect in effects)
    return resets and any(effect[0] == "store" for effect in effects)


def signal_name(number: int) -> str:
    return f"SIG{SIGNAL_NAMES.get(number, number)}"
