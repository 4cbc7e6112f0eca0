"""A copy of the executable for GDB, with the DWARF that NASM leaves out.

NASM records only lines. The copy also has each routine's range and stack frame, which `bt`, `next`
and `finish` need, and each variable's type, which `print` needs. Nothing that is loaded changes.
"""

from __future__ import annotations

import io
import os
import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from harness.binary.declarations import variable_shape
from harness.binary.elf import HEADER, SECTION_HEADER, Image
from harness.machine.instruction import CALL, decode
from harness.machine.memory import Memory
from harness.machine.operands import Immediate, MemoryOperand, Operand, Register
from harness.observe.routines import Routines

SHT_PROGBITS, SHF_COMPRESSED = 1, 0x800
E_SHOFF, E_SHNUM = 0x28, 0x3C  # offsets in the ELF header

# The forms of entry that we write: a tag, whether it has children, and (attribute, form) pairs.
NAME, LOW, HIGH, TYPE = b"\x03\x08", b"\x11\x01", b"\x12\x01", b"\x49\x13"
LINES, FOLDER, LANGUAGE, EXTERNAL = b"\x10\x06", b"\x1b\x08", b"\x13\x05", b"\x3f\x0c"
CODE_UNIT, DATA_UNIT, ROUTINE, NUMBER, ARRAY, BOUNDS, VARIABLE = (bytes([n]) for n in range(1, 8))
_FORMS = {
    CODE_UNIT: b"\x11\1" + NAME + FOLDER + LANGUAGE + LOW + HIGH + LINES,
    DATA_UNIT: b"\x11\1" + NAME + LANGUAGE,
    ROUTINE: b"\x2e\0" + NAME + LOW + HIGH + TYPE + EXTERNAL,
    NUMBER: b"\x24\0" + NAME + b"\x3e\x0b\x0b\x0b",  # and its encoding and size
    ARRAY: b"\x01\1" + TYPE,
    BOUNDS: b"\x21\0\x37\x07",  # its count
    VARIABLE: b"\x34\0" + NAME + TYPE + EXTERNAL + b"\x02\x0a",  # and its location
}
ABBREVIATIONS = b"".join(code + form + b"\0\0" for code, form in _FORMS.items()) + b"\0"
UNIT_HEADER = struct.Struct("<IHIB")  # length, version, abbreviations, size of an address
ASSEMBLER = struct.pack("<H", 0x8001)
DW_OP_ADDR, FLOAT, SIGNED, UNSIGNED_CHAR = 3, 4, 5, 8
_NUMBERS = {
    (1, False): ("unsigned char", UNSIGNED_CHAR),
    (2, False): ("short", SIGNED),
    (4, False): ("int", SIGNED),
    (8, False): ("long", SIGNED),
    (4, True): ("float", FLOAT),
    (8, True): ("double", FLOAT),
}

# Call frame information, with DWARF's numbers for registers.
SET_LOCATION, UNDEFINED, SAME_VALUE, DEFINE_FRAME, SAVED_AT = 1, 7, 8, 12, 0x80
DWARF_RSP, DWARF_RBP, RETURN_ADDRESS = 7, 6, 16
_SAVED = {"rbx": 3, "rbp": DWARF_RBP, "r12": 12, "r13": 13, "r14": 14, "r15": 15}
#: Version 1, offsets in words, and the frame at a routine's entry.
_COMMON_ENTRY = b"\xff\xff\xff\xff\1\0\1\x78" + bytes(
    (RETURN_ADDRESS, DEFINE_FRAME, DWARF_RSP, 8, SAVED_AT | RETURN_ADDRESS, 1)
)


class _Unit(NamedTuple):
    """One of NASM's compilation units."""

    offset: int
    size: int
    name: bytes
    folder: bytes
    low: int
    high: int
    lines: int


def annotated_copy(image: Image, memory: Memory, folder: Path) -> Path:
    """The copy, in this folder. If there is nothing to add, the executable itself."""
    units = list(_nasm_units(image))
    if not units:
        return image.path
    old = {s.name: image.data[s.offset : s.offset + s.size] for s in image.sections}
    info, frames = bytearray(old[".debug_info"]), bytearray(old.get(".debug_frame", b""))
    abbreviations, common = len(old[".debug_abbrev"]), len(frames)
    frames += _with_length(_COMMON_ENTRY)
    analysis, entries = Routines(image, memory), _entries(image, memory)
    for unit in units:
        empty = unit.size - UNIT_HEADER.size
        info[unit.offset + UNIT_HEADER.size : unit.offset + unit.size] = bytes(empty)
        low, high = image.base + unit.low, image.base + unit.high
        starts = sorted({low, *(entry for entry in entries if low <= entry < high)})
        routines = [range(start, end) for start, end in pairwise([*starts, high]) if start < end]
        info += _unit(abbreviations, _code_unit(image, unit, routines))
        for routine in routines:
            head = struct.pack("<IQQ", common, routine.start - image.base, len(routine))
            frames += _with_length(head + b"".join(_frame_rules(image, memory, analysis, routine)))
    info += _unit(abbreviations, _data_unit(image))
    sections = {
        ".debug_info": bytes(info),
        ".debug_abbrev": old[".debug_abbrev"] + ABBREVIATIONS,
        ".debug_frame": bytes(frames),
        ".debug_aranges": b"",  # It names the units that have been emptied.
    }
    path = folder / image.path.name
    path.write_bytes(_with_sections(image, sections))
    return path


def _nasm_units(image: Image) -> Iterator[_Unit]:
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
            place = top["low_pc"], top["high_pc"], top["stmt_list"]
            yield _Unit(unit.cu_offset, unit.size, top["name"], top.get("comp_dir", b""), *place)


def _entries(image: Image, memory: Memory) -> set[int]:
    """Where routines begin. A label that is not global, called or passed on is inside one."""
    labels = {symbol.address for symbol in image.symbols.outer if symbol.code}
    entries = {symbol.address for symbol in image.symbols.outer if symbol.code and symbol.declared}
    for span in image.lines.spans:
        address = span.start
        while address < span.end and (instruction := decode(memory, address)):
            if instruction.flow == CALL and instruction.target:
                entries.add(instruction.target)
            elif instruction.mnemonic in ("lea", "mov", "push"):
                entries |= labels & {_constant(each) for each in instruction.operands}
            address = instruction.end
    return entries


def _constant(operand: Operand) -> int | None:
    if isinstance(operand, MemoryOperand):
        return operand.displacement
    return operand.value if isinstance(operand, Immediate) else None


def _text(name: str | bytes) -> bytes:
    return os.fsencode(name) + b"\0"


def _with_length(entry: bytes) -> bytes:
    entry += bytes(-(len(entry) + 4) % 8)
    return struct.pack("<I", len(entry)) + entry


def _unit(abbreviations: int, entries: bytes) -> bytes:
    return UNIT_HEADER.pack(UNIT_HEADER.size - 4 + len(entries), 3, abbreviations, 8) + entries


def _number_type(size: int, real: bool) -> bytes:
    name, encoding = _NUMBERS[size, real]
    return NUMBER + _text(name) + bytes((encoding, size))


def _code_unit(image: Image, unit: _Unit, routines: list[range]) -> bytes:
    """Each routine is said to return a `long`, so that `finish` shows rax."""
    entries = CODE_UNIT + _text(unit.name) + _text(unit.folder) + ASSEMBLER
    entries += struct.pack("<QQI", unit.low, unit.high, unit.lines)
    result = UNIT_HEADER.size + len(entries)
    entries += _number_type(8, real=False)
    for routine in routines:
        low, high = routine.start - image.base, routine.stop - image.base
        entries += ROUTINE + _text(image.symbols.label(routine.start))
        entries += struct.pack("<QQIB", low, high, result, True)
    return entries + b"\0"


def _data_unit(image: Image) -> bytes:
    entries = bytearray(DATA_UNIT + _text("variables") + ASSEMBLER)

    def add(entry: bytes) -> bytes:
        """Returns a reference to it."""
        entries.extend(entry)
        return struct.pack("<I", UNIT_HEADER.size + len(entries) - len(entry))

    numbers = {kind: add(_number_type(*kind)) for kind in _NUMBERS}
    for symbol in image.symbols.variables:
        shape = variable_shape(image, symbol)
        kind = numbers.get((shape.element, shape.real))
        if kind is None or image.is_compiled(symbol.address):
            continue
        if shape.size != shape.element:
            kind = add(ARRAY + kind + BOUNDS + struct.pack("<QB", shape.size // shape.element, 0))
        location = struct.pack("<BBQ", 9, DW_OP_ADDR, symbol.address - image.base)
        add(VARIABLE + _text(symbol.name) + kind + b"\1" + location)
    return bytes(entries) + b"\0"


def _uleb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _uleb128(number >> 7)


def _frame_rules(
    image: Image, memory: Memory, analysis: Routines, routine: range
) -> Iterator[bytes]:
    """How to find the caller's registers, from each instruction of a routine on."""
    if routine.start == image.entry:
        yield bytes((UNDEFINED, RETURN_ADDRESS))
        return
    body = analysis.body(routine.start)
    pushed: dict[int, int] = {}  # by register: the bytes on the stack once it had been pushed
    last = b""
    for address in sorted(each for each in body if each in routine):
        rsp, rbp = body[address]
        if rsp is not None and rsp >= 0:
            rules = bytes((DEFINE_FRAME, DWARF_RSP)) + _uleb128(rsp + 8)
        elif rbp is not None and rbp >= 0:
            rules = bytes((DEFINE_FRAME, DWARF_RBP)) + _uleb128(rbp + 8)
        else:
            continue
        for number, depth in pushed.items():
            is_there = rsp is None or rsp >= depth
            saved = bytes([SAVED_AT | number]) + _uleb128(depth // 8 + 1)
            rules += saved if is_there else bytes((SAME_VALUE, number))
        if rules != last:
            yield struct.pack("<BQ", SET_LOCATION, address - image.base) + rules
        last, instruction = rules, decode(memory, address)
        if instruction and instruction.mnemonic == "push" and rsp is not None and rsp >= 0:
            (operand,) = instruction.operands
            if isinstance(operand, Register) and operand.name in _SAVED:
                pushed.setdefault(_SAVED[operand.name], rsp + 8)


def _with_sections(image: Image, contents: dict[str, bytes]) -> bytes:
    """The file with these sections replaced or added. They and a new table go at its end."""
    data = bytearray(image.data)
    *_, table, _, _, _, _, _, count, names_index = HEADER.unpack_from(data)
    rows = [
        [*SECTION_HEADER.unpack_from(data, table + n * SECTION_HEADER.size)] for n in range(count)
    ]
    indices = {section.name: index for index, section in enumerate(image.sections)}
    names = image.sections[names_index]
    name_table = image.data[names.offset : names.offset + names.size]

    def place(row: list[int], content: bytes) -> None:
        data.extend(bytes(-len(data) % 8))
        row[4:6] = len(data), len(content)  # its offset and size
        data.extend(content)

    for name, content in contents.items():
        if name not in indices:
            indices[name] = len(rows)
            rows.append([len(name_table), SHT_PROGBITS, 0, 0, 0, 0, 0, 0, 1, 0])
            name_table += _text(name)
        place(rows[indices[name]], content)
    place(rows[names_index], name_table + bytes(-len(name_table) % 8))
    struct.pack_into("<Q", data, E_SHOFF, len(data))
    struct.pack_into("<H", data, E_SHNUM, len(rows))
    return bytes(data) + b"".join(SECTION_HEADER.pack(*row) for row in rows)
