"""Diagnoses of an access to memory that is unmapped, or does not allow that access."""

from __future__ import annotations

import re
from statistics import mode

from harness import errors
from harness.binary import STAND_IN_SECTION
from harness.binary.elf import EXECUTE, PAGE, WRITE
from harness.explain.backtrace import MAX_CALLS
from harness.explain.scene import Cause, Scene
from harness.linux.numbers import ERROR_NAMES
from harness.linux.start import STACK_TOP
from harness.machine import faults
from harness.machine.instruction import Instruction
from harness.machine.operands import GENERAL
from harness.machine.registers import NAMES, RSP, signed

LARGEST_FRAME = 1 << 30  # An rsp this far below the stack still counts as an overflow.
LOW_HALF = 0xFFFF_FFFF
LARGEST_ACCESS = 1024  # bytes; `xsave` comes closest
_TEXT = re.compile(rb"[ -~\t\n]{5,}")


def undefined_extern(scene: Scene) -> Cause:
    """Each extern that no file defines has a page of its own, which allows no access."""
    if scene.fault.vector != faults.PAGE_FAULT:
        return None
    section = scene.image.section_at(scene.fault.address)
    if not section or section.name != STAND_IN_SECTION:
        return None
    name = scene.routine_name(scene.fault.address)
    if scene.fault.fetching:
        return (
            f"it called {name}, which no file defines. Load its file too, or give it a Python "
            f"function: replace({name!r}, ...)."
        )
    return (
        f"it used the variable {name}, which no file defines. Load its file too, or give it its "
        f"bytes: write({name!r}, ...)."
    )


def stack_overflow(scene: Scene) -> Cause:
    address, rsp = scene.fault.address, scene.registers[RSP]
    stack = next((region for region in scene.memory.regions if region.name == "stack"), None)
    if not stack or scene.memory.region(address):
        return None
    rsp_is_at_the_end = stack.start - LARGEST_FRAME < rsp <= stack.start + PAGE
    if not (rsp_is_at_the_end and rsp - PAGE <= address < stack.start):
        return None
    full = f"the stack ({(stack.end - stack.start) >> 20} MiB) is full"
    if len(scene.calls) < MAX_CALLS:
        return f"{full}: a loop that pushes and never pops, or a huge frame?"
    entry = mode(call.entry or call.site for call in scene.calls)  # the most frequent
    return f"{full}: endless recursion through {scene.routine_name(entry)}?"


def bad_access(scene: Scene) -> Cause:
    instruction, address = scene.instruction, scene.bad_address
    if instruction is None or address is None:
        return None
    region = scene.memory.region(address)
    page_below = scene.memory.region((address & -PAGE) - 1)
    if not region and (where := scene.near_buffer(address)):
        return errors.BufferOverrun, f"it reached {where}."
    if not region and page_below and page_below.name == "stack" and scene.called_from_python:
        return errors.CallerStackWritten, "it reached far above its own part of the stack."
    values = _describe_registers(scene, _registers_behind(scene, instruction, address))
    if region and region.access and not region.access & WRITE:
        section = scene.image.section_at(address)
        kind = "code" if region.access & EXECUTE else "read-only"
        advice = f" ({section.name}). Variables belong in .data or .bss." if section else "."
        return f"it wrote to {scene.image.symbols.name(address)}, which is {kind}{advice}{values}"
    return f"it used the address {address:#x}: {_what_is_at(scene, address)}.{values}"


def _describe_registers(scene: Scene, registers: list[int]) -> str:
    """Sentences on the value of each register, and on where that came from."""
    sentences = ""
    for register in registers:
        name, value = NAMES[register], scene.registers[register]
        if scene.holds_junk(register):
            sentences += f" {name} is {value:#x}: junk, since the call passed nothing in it."
        else:
            subject = name if len(registers) > 1 else "It"
            sentences += f" {name} is {value:#x}.{scene.where_set(register, subject=subject)}"
    return sentences


def _registers_behind(scene: Scene, instruction: Instruction, address: int) -> list[int]:
    """The general registers from which the instruction computed this address."""
    registers = []
    for access in instruction.accesses:
        operand = access.operand
        if not 0 <= address - scene.machine.address_of(operand) < LARGEST_ACCESS:
            continue
        base, index = operand.base, operand.scaled
        if base and base.kind == GENERAL:
            registers.append(base.number)
        # An index of 0 is innocent, unless the base is 0 too and the two may have been swapped.
        if index and index.kind == GENERAL and (scene.registers[index.number] or address < PAGE):
            registers.append(index.number)
    return list(dict.fromkeys(registers))


def _what_is_at(scene: Scene, address: int) -> str:
    """Why a program might have used this bad address."""
    memory = scene.memory
    if memory.region(address):
        return "that memory allows no access"
    if address < PAGE:
        return "a null pointer, or a number used as an address"
    if error := ERROR_NAMES.get(-signed(address)):
        return f"nothing is there; as a system call's result, it means {error}"
    if below := memory.region(address - 16):
        name = "program's memory" if below.name == "program" else below.name
        return f"that is just past the end of the {name}"
    if address <= LOW_HALF and _is_on_stack(scene, (STACK_TOP & ~LOW_HALF) | address):
        return "nothing is there, but it is the low 32 bits of an address on the stack"
    if text := _TEXT.match(address.to_bytes(8, "little")):
        return f"nothing is there, but it reads as the text {text[0].decode()!r}"
    return "nothing is there"


def _is_on_stack(scene: Scene, address: int) -> bool:
    region = scene.memory.region(address)
    return bool(region and region.name == "stack")
