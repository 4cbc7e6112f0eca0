"""The registers, as GDB numbers them and as its XML target description lists them."""

from __future__ import annotations

from typing import NamedTuple

from harness.debugger.execution import Execution
from harness.machine.registers import FLAGS, MASK, NAMES, USER_CODE, USER_DATA


class _Register(NamedTuple):
    name: str
    size: int  # in bytes
    type: str  # one of GDB's own, or one that `description` defines


_POINTERS = {"rbp": "data_ptr", "rsp": "data_ptr", "rip": "code_ptr"}
_GENERAL = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16], "rip")
_X87_WORDS = ("fctrl", "fstat", "ftag")
_X87_LAST_INSTRUCTION = ("fiseg", "fioff", "foseg", "fooff", "fop")
#: GDB expects these groups, which it calls features, each with exactly these registers.
_FEATURES = {
    "core": [
        *(_Register(name, 8, _POINTERS.get(name, "int64")) for name in _GENERAL),
        _Register("eflags", 4, "flags"),
        *(_Register(name, 4, "int32") for name in ("cs", "ss", "ds", "es", "fs", "gs")),
        *(_Register(f"st{number}", 10, "i387_ext") for number in range(8)),
        *(_Register(name, 4, "int") for name in (*_X87_WORDS, *_X87_LAST_INSTRUCTION)),
    ],
    "sse": [
        *(_Register(f"xmm{number}", 16, "vector") for number in range(16)),
        _Register("mxcsr", 4, "int"),
    ],
    "linux": [_Register("orig_rax", 8, "int")],
    "segments": [_Register("fs_base", 8, "int"), _Register("gs_base", 8, "int")],
    "avx": [_Register(f"ymm{number}h", 16, "uint128") for number in range(16)],
}
#: A register's number in the protocol is its index here.
REGISTERS = [register for feature in _FEATURES.values() for register in feature]

#: These always read as the same value, and a write to them is ignored.
_CONSTANTS = {
    **dict.fromkeys(("ds", "es", "fs", "gs", *_X87_LAST_INSTRUCTION), 0),
    "cs": USER_CODE,
    "ss": USER_DATA,
    "orig_rax": MASK,  # -1: no system call is being restarted
}
_OUR_NAMES = {"eflags": "rflags"}
_UPPER_HALVES = {f"ymm{number}h": number for number in range(16)}
_INTERRUPT_FLAG_BIT = 9
#: The ways to view an xmm register: the type of its lanes, and their number.
_LANES = {
    "v4_float": ("ieee_single", 4),
    "v2_double": ("ieee_double", 2),
    "v16_int8": ("int8", 16),
    "v8_int16": ("int16", 8),
    "v4_int32": ("int32", 4),
    "v2_int64": ("int64", 2),
}


def description() -> str:
    """The XML that tells GDB which registers there are."""
    types = {"core": _flags_type(), "sse": _vector_type()}
    xml = '<?xml version="1.0"?><target version="1.0">'
    xml += "<architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>"
    for feature, registers in _FEATURES.items():
        xml += f'<feature name="org.gnu.gdb.i386.{feature}">{types.get(feature, "")}'
        for name, size, kind in registers:
            xml += f'<reg name="{name}" bitsize="{8 * size}" type="{kind}"/>'
        xml += "</feature>"
    return xml + "</target>"


def _flags_type() -> str:
    bits = {name.upper(): mask.bit_length() - 1 for name, mask in FLAGS.items()}
    bits["IF"] = _INTERRUPT_FLAG_BIT
    fields = (f'<field name="{name}" start="{bit}" end="{bit}"/>' for name, bit in bits.items())
    return f'<flags id="flags" size="4">{"".join(fields)}</flags>'


def _vector_type() -> str:
    vectors = (
        f'<vector id="{name}" type="{lane}" count="{count}"/>'
        for name, (lane, count) in _LANES.items()
    )
    views = (f'<field name="{name}" type="{name}"/>' for name in (*_LANES, "uint128"))
    return f'{"".join(vectors)}<union id="vector">{"".join(views)}</union>'


def read(execution: Execution, number: int) -> bytes:
    name, size, _ = REGISTERS[number]
    if name in _UPPER_HALVES:
        value = execution.register(f"ymm{_UPPER_HALVES[name]}") >> 128
    elif name in _CONSTANTS:
        value = _CONSTANTS[name]
    else:
        value = execution.register(_OUR_NAMES.get(name, name))
    return (value % (1 << (8 * size))).to_bytes(size, "little")


def write(execution: Execution, number: int, data: bytes) -> None:
    name, size, _ = REGISTERS[number]
    value = int.from_bytes(data[:size], "little")
    if name in _UPPER_HALVES:
        lower_half = execution.register(f"xmm{_UPPER_HALVES[name]}")
        execution.set_register(f"ymm{_UPPER_HALVES[name]}", (value << 128) | lower_half)
    elif name not in _CONSTANTS:
        execution.set_register(_OUR_NAMES.get(name, name), value)
