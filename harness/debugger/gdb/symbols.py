"""A copy of the executable for GDB, with the DWARF that NASM leaves out.

NASM records only lines. The copy also has each routine's range and stack frame, which `bt`, `next`
and `finish` need, and each variable's type, which `print` needs. Nothing that is loaded changes.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from harness.binary.declarations import variable_shape
from harness.binary.editing import ElfFile
from harness.binary.elf import Image
from harness.debugger.gdb import dwarf
from harness.machine.instruction import CALL, decode
from harness.machine.memory import Memory
from harness.machine.operands import Immediate, MemoryOperand, Operand, Register
from harness.observe.routines import Routines

SHF_COMPRESSED = 0x800

#: The C name and the DWARF encoding of a number, by its size and whether it is floating-point.
_NUMBER_TYPES = {
    (1, False): ("unsigned char", dwarf.ATE_UNSIGNED_CHAR),
    (2, False): ("short", dwarf.ATE_SIGNED),
    (4, False): ("int", dwarf.ATE_SIGNED),
    (8, False): ("long", dwarf.ATE_SIGNED),
    (4, True): ("float", dwarf.ATE_FLOAT),
    (8, True): ("double", dwarf.ATE_FLOAT),
}


class _NasmUnit(NamedTuple):
    """One of the compilation units that NASM has written in .debug_info."""

    offset: int
    size: int
    name: bytes
    folder: bytes
    low: int  # the range of its code, before the program is moved to its base
    high: int
    lines: int  # the offset of its table in .debug_line


def annotated_copy(image: Image, memory: Memory, folder: Path) -> Path:
    """Write the copy in this folder and return its path; or with nothing to add, the original's."""
    nasm_units = list(_nasm_units(image))
    if not nasm_units:
        return image.path
    old = {s.name: image.data[s.offset : s.offset + s.size] for s in image.sections}
    info, frames = bytearray(old[".debug_info"]), bytearray(old.get(".debug_frame", b""))
    abbreviations = dwarf.Abbreviations(offset=len(old[".debug_abbrev"]))
    common_entry_offset = len(frames)
    frames += dwarf.common_entry()
    analysis, entries = Routines(image, memory), _routine_entries(image, memory)
    for unit in nasm_units:
        # Blank out NASM's unit, so that the others keep their offsets, and add a fuller one.
        start, end = unit.offset + dwarf.UNIT_HEADER.size, unit.offset + unit.size
        info[start:end] = bytes(end - start)
        routines = _split_at(entries, image.base + unit.low, image.base + unit.high)
        info += _code_unit(image, unit, routines, abbreviations)
        for routine in routines:
            rules = b"".join(_frame_rules(image, memory, analysis, routine))
            start = routine.start - image.base
            frames += dwarf.frame_entry(common_entry_offset, start, len(routine), rules)
    info += _data_unit(image, abbreviations)
    copy = ElfFile(image.data)
    copy.set_section(".debug_info", bytes(info))
    copy.set_section(".debug_abbrev", old[".debug_abbrev"] + abbreviations.encode())
    copy.set_section(".debug_frame", bytes(frames))
    copy.set_section(".debug_aranges", b"")  # It would point to the units that were blanked out.
    path = folder / image.path.name
    path.write_bytes(copy.to_bytes())
    return path


def _nasm_units(image: Image) -> Iterator[_NasmUnit]:
    sections = {section.name: section for section in image.sections}
    if ".debug_info" not in sections or sections[".debug_info"].flags & SHF_COMPRESSED:
        return
    if not image.lines.spans:  # Its DWARF may be damaged.
        return
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(io.BytesIO(image.data))
    for unit in elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False).iter_CUs():
        attributes = unit.get_top_DIE().attributes.items()
        top = {name.removeprefix("DW_AT_"): each.value for name, each in attributes}
        if top.get("producer", b"").startswith(b"NASM"):
            yield _NasmUnit(
                offset=unit.cu_offset,
                size=unit.size,
                name=top["name"],
                folder=top.get("comp_dir", b""),
                low=top["low_pc"],
                high=top["high_pc"],
                lines=top["stmt_list"],
            )


def _routine_entries(image: Image, memory: Memory) -> set[int]:
    """Where routines begin: at a label that is global, is called, or has its address taken."""
    labels = {symbol.address for symbol in image.symbols.outer if symbol.code}
    entries = {symbol.address for symbol in image.symbols.outer if symbol.code and symbol.declared}
    for span in image.lines.spans:
        address = span.start
        while address < span.end and (instruction := decode(memory, address)):
            if instruction.flow == CALL and instruction.target:
                entries.add(instruction.target)
            elif instruction.mnemonic in ("lea", "mov", "push"):
                entries |= labels & {_constant_in(each) for each in instruction.operands}
            address = instruction.end
    return entries


def _constant_in(operand: Operand) -> int | None:
    if isinstance(operand, MemoryOperand):
        return operand.displacement
    return operand.value if isinstance(operand, Immediate) else None


def _split_at(entries: set[int], low: int, high: int) -> list[range]:
    """The code from `low` to `high`, cut into routines."""
    starts = sorted({low, *(entry for entry in entries if low <= entry < high)})
    return [range(start, end) for start, end in pairwise([*starts, high]) if start < end]


def _add_number_type(unit: dwarf.Unit, size: int, is_real: bool) -> int:
    name, encoding = _NUMBER_TYPES[size, is_real]
    return unit.add(dwarf.TAG_BASE_TYPE, name=name, encoding=encoding, byte_size=size)


def _code_unit(
    image: Image, original: _NasmUnit, routines: list[range], abbreviations: dwarf.Abbreviations
) -> bytes:
    """NASM's unit, with its routines. Each is said to return a `long`, so `finish` shows rax."""
    unit = dwarf.Unit(
        abbreviations,
        name=original.name,
        comp_dir=original.folder,
        low_pc=original.low,
        high_pc=original.high,
        stmt_list=original.lines,
    )
    long_type = _add_number_type(unit, 8, is_real=False)
    for routine in routines:
        unit.add(
            dwarf.TAG_SUBPROGRAM,
            name=image.symbols.label(routine.start),
            low_pc=routine.start - image.base,
            high_pc=routine.stop - image.base,
            type=long_type,
            external=True,
        )
    return unit.encode()


def _data_unit(image: Image, abbreviations: dwarf.Abbreviations) -> bytes:
    """A unit with every variable that is declared in assembly."""
    unit = dwarf.Unit(abbreviations, name="variables")
    number_types = {kind: _add_number_type(unit, *kind) for kind in _NUMBER_TYPES}
    for symbol in image.symbols.variables:
        shape = variable_shape(image, symbol)
        its_type = number_types.get((shape.element, shape.real))
        if its_type is None or image.is_compiled(symbol.address):
            continue
        if shape.size != shape.element:
            its_type = unit.add_array_type(its_type, shape.size // shape.element)
        location = dwarf.location(symbol.address - image.base)
        unit.add(
            dwarf.TAG_VARIABLE, name=symbol.name, type=its_type, external=True, location=location
        )
    return unit.encode()


def _frame_rules(
    image: Image, memory: Memory, analysis: Routines, routine: range
) -> Iterator[bytes]:
    """The rules for finding the caller's registers, wherever they change in a routine."""
    if routine.start == image.entry:
        yield dwarf.no_caller()
        return
    body = analysis.body(routine.start)
    # For each callee-saved register that has been pushed: how far below the return address it is.
    pushed: dict[int, int] = {}
    previous_rules = b""
    for address in sorted(each for each in body if each in routine):
        rsp_depth, rbp_depth = body[address]  # how far each is below the return address, if known
        if rsp_depth is not None and rsp_depth >= 0:
            rules = dwarf.cfa_is(dwarf.RSP, rsp_depth + 8)
        elif rbp_depth is not None and rbp_depth >= 0:
            rules = dwarf.cfa_is(dwarf.RBP, rbp_depth + 8)
        else:
            continue
        for register, depth in pushed.items():
            is_popped = rsp_depth is not None and rsp_depth < depth
            rules += dwarf.unchanged(register) if is_popped else dwarf.saved_at(register, depth + 8)
        if rules != previous_rules:
            yield dwarf.from_address(address - image.base) + rules
        previous_rules = rules

        instruction = decode(memory, address)
        if instruction and instruction.mnemonic == "push" and rsp_depth is not None:
            (operand,) = instruction.operands
            is_callee_saved = isinstance(operand, Register) and operand.name in dwarf.CALLEE_SAVED
            if is_callee_saved and rsp_depth >= 0:
                pushed.setdefault(dwarf.CALLEE_SAVED[str(operand)], rsp_depth + 8)
