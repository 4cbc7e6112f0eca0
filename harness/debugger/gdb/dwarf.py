"""Encodes the few parts of DWARF 3 that symbols.py writes. The names are the standard's."""

from __future__ import annotations

import os
import struct

TAG_ARRAY_TYPE, TAG_COMPILE_UNIT, TAG_SUBRANGE_TYPE = 0x01, 0x11, 0x21
TAG_BASE_TYPE, TAG_SUBPROGRAM, TAG_VARIABLE = 0x24, 0x2E, 0x34
FORM_ADDR, FORM_DATA2, FORM_DATA4, FORM_DATA8, FORM_STRING = 0x01, 0x05, 0x06, 0x07, 0x08
FORM_BLOCK1, FORM_DATA1, FORM_FLAG, FORM_REF4 = 0x0A, 0x0B, 0x0C, 0x13
ATE_FLOAT, ATE_SIGNED, ATE_UNSIGNED_CHAR = 4, 5, 8
LANG_ASSEMBLER = 0x8001
OP_ADDR = 3

#: For each attribute: its number, and the form in which we write it.
_ATTRIBUTES = {
    "location": (0x02, FORM_BLOCK1),
    "name": (0x03, FORM_STRING),
    "byte_size": (0x0B, FORM_DATA1),
    "stmt_list": (0x10, FORM_DATA4),
    "low_pc": (0x11, FORM_ADDR),
    "high_pc": (0x12, FORM_ADDR),
    "language": (0x13, FORM_DATA2),
    "comp_dir": (0x1B, FORM_STRING),
    "count": (0x37, FORM_DATA8),
    "encoding": (0x3E, FORM_DATA1),
    "external": (0x3F, FORM_FLAG),
    "type": (0x49, FORM_REF4),
}
_NUMBER_BYTES = {
    **dict.fromkeys((FORM_DATA1, FORM_FLAG), 1),
    FORM_DATA2: 2,
    **dict.fromkeys((FORM_DATA4, FORM_REF4), 4),
    **dict.fromkeys((FORM_DATA8, FORM_ADDR), 8),
}
_TAGS_WITH_CHILDREN = (TAG_COMPILE_UNIT, TAG_ARRAY_TYPE)

#: Its length after the first field, its version, its abbreviations' offset, an address's size.
UNIT_HEADER = struct.Struct("<IHIB")

# Call frame information.
CFA_SET_LOC, CFA_UNDEFINED, CFA_SAME_VALUE, CFA_DEF_CFA, CFA_OFFSET = 1, 7, 8, 12, 0x80
RBP, RSP, RETURN_ADDRESS = 6, 7, 16
CALLEE_SAVED = {"rbx": 3, "rbp": RBP, "r12": 12, "r13": 13, "r14": 14, "r15": 15}


class Abbreviations:
    """The table of the kinds of entry that are in use. Each is a tag, and a list of attributes."""

    def __init__(self, offset: int) -> None:
        self.offset = offset  # where the table will be in .debug_abbrev
        self._codes: dict[tuple[int, tuple[str, ...]], int] = {}

    def code(self, tag: int, attributes: tuple[str, ...]) -> int:
        return self._codes.setdefault((tag, attributes), len(self._codes) + 1)

    def encode(self) -> bytes:
        table = bytearray()
        for (tag, attributes), code in self._codes.items():
            table += bytes((code, tag, tag in _TAGS_WITH_CHILDREN))
            for attribute in attributes:
                table += bytes(_ATTRIBUTES[attribute])
            table += b"\0\0"
        return bytes(table) + b"\0"


class Unit:
    """A compilation unit of .debug_info, written an entry at a time."""

    def __init__(self, abbreviations: Abbreviations, **attributes: int | str | bytes) -> None:
        self._abbreviations = abbreviations
        self._entries = bytearray()
        self.add(TAG_COMPILE_UNIT, language=LANG_ASSEMBLER, **attributes)

    def add(self, tag: int, **attributes: int | str | bytes) -> int:
        """Add an entry. Returns its offset, which another entry can give as its `type`."""
        offset = UNIT_HEADER.size + len(self._entries)
        self._entries.append(self._abbreviations.code(tag, tuple(attributes)))
        for name, value in attributes.items():
            _, form = _ATTRIBUTES[name]
            self._entries += _encode_value(form, value)
        return offset

    def add_array_type(self, element_type: int, count: int) -> int:
        offset = self.add(TAG_ARRAY_TYPE, type=element_type)
        self.add(TAG_SUBRANGE_TYPE, count=count)
        self._entries.append(0)  # the end of the array's children
        return offset

    def encode(self) -> bytes:
        entries = bytes(self._entries) + b"\0"
        length = UNIT_HEADER.size - 4 + len(entries)
        version, address_size = 3, 8
        return UNIT_HEADER.pack(length, version, self._abbreviations.offset, address_size) + entries


def _encode_value(form: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return value.to_bytes(_NUMBER_BYTES[form], "little")
    data = os.fsencode(value)
    return data + b"\0" if form == FORM_STRING else bytes([len(data)]) + data


def location(address: int) -> bytes:
    """The value of a `location` attribute for a fixed address."""
    return struct.pack("<BQ", OP_ADDR, address)


# .debug_frame. The *CFA* is the value that rsp had before the routine was called.


def common_entry() -> bytes:
    """The entry that all routines share: the rules at a routine's first instruction."""
    identifier, version, no_augmentation = b"\xff\xff\xff\xff", 1, 0
    code_alignment, data_alignment = 1, 0x78  # The second is -8 as a signed LEB128.
    head = bytes((version, no_augmentation, code_alignment, data_alignment, RETURN_ADDRESS))
    return _with_length(identifier + head + cfa_is(RSP, 8) + saved_at(RETURN_ADDRESS, 8))


def frame_entry(common_entry_offset: int, start: int, size: int, rules: bytes) -> bytes:
    return _with_length(struct.pack("<IQQ", common_entry_offset, start, size) + rules)


def from_address(address: int) -> bytes:
    """The rules after this hold from that address on."""
    return struct.pack("<BQ", CFA_SET_LOC, address)


def cfa_is(register: int, offset: int) -> bytes:
    return bytes((CFA_DEF_CFA, register)) + _uleb128(offset)


def saved_at(register: int, bytes_below_cfa: int) -> bytes:
    return bytes([CFA_OFFSET | register]) + _uleb128(bytes_below_cfa // 8)


def unchanged(register: int) -> bytes:
    return bytes((CFA_SAME_VALUE, register))


def no_caller() -> bytes:
    return bytes((CFA_UNDEFINED, RETURN_ADDRESS))


def _with_length(entry: bytes) -> bytes:
    """The entry after a 4-byte length, padded so that the two make a multiple of 8 bytes."""
    entry += bytes(-(len(entry) + 4) % 8)
    return struct.pack("<I", len(entry)) + entry


def _uleb128(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that more follow."""
    rest, low_bits = divmod(number, 0x80)
    return bytes([0x80 | low_bits]) + _uleb128(rest) if rest else bytes([low_bits])
