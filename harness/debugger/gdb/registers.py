"""The registers, as GDB numbers and describes them."""

from __future__ import annotations

from harness.debugger.execution import Execution
from harness.machine.registers import FLAGS, MASK, NAMES, USER_CODE, USER_DATA

_POINTERS = {"rbp": "data_ptr", "rsp": "data_ptr", "rip": "code_ptr"}
_GENERAL = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16], "rip")
_X87 = ("fctrl", "fstat", "ftag", "fiseg", "fioff", "foseg", "fooff", "fop")
_FEATURES = {
    "core": [
        *((name, 8, _POINTERS.get(name, "int64")) for name in _GENERAL),
        ("eflags", 4, "flags"),
        *((name, 4, "int32") for name in ("cs", "ss", "ds", "es", "fs", "gs")),
        *((f"st{index}", 10, "i387_ext") for index in range(8)),
        *((name, 4, "int") for name in _X87),
    ],
    "sse": [*((f"xmm{index}", 16, "vector") for index in range(16)), ("mxcsr", 4, "int")],
    "linux": [("orig_rax", 8, "int")],
    "segments": [("fs_base", 8, "int"), ("gs_base", 8, "int")],
    "avx": [(f"ymm{index}h", 16, "uint128") for index in range(16)],
}
REGISTERS = [(name, size) for feature in _FEATURES.values() for name, size, _ in feature]

_FIXED = dict.fromkeys(("ds", "es", "fs", "gs", *_X87[3:]), 0)
_FIXED |= {"cs": USER_CODE, "ss": USER_DATA, "orig_rax": MASK}
_OURS = {"eflags": "rflags"}
_LANES = {
    "v4_float": ("ieee_single", 4),
    "v2_double": ("ieee_double", 2),
    **{f"v{128 // bits}_int{bits}": (f"int{bits}", 128 // bits) for bits in (8, 16, 32, 64)},
}


def description() -> str:
    bits = {name.upper(): bit.bit_length() - 1 for name, bit in FLAGS.items()} | {"IF": 9}
    flags = "".join(f'<field name="{name}" start="{at}" end="{at}"/>' for name, at in bits.items())
    lanes = "".join(f'<vector id="{i}" type="{t}" count="{n}"/>' for i, (t, n) in _LANES.items())
    views = "".join(f'<field name="{name}" type="{name}"/>' for name in (*_LANES, "uint128"))
    types = {
        "core": f'<flags id="flags" size="4">{flags}</flags>',
        "sse": f'{lanes}<union id="vector">{views}</union>',
    }
    features = "".join(
        f'<feature name="org.gnu.gdb.i386.{feature}">{types.get(feature, "")}'
        + "".join(f'<reg name="{n}" bitsize="{8 * size}" type="{t}"/>' for n, size, t in registers)
        + "</feature>"
        for feature, registers in _FEATURES.items()
    )
    machine = "<architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>"
    return f'<?xml version="1.0"?><target version="1.0">{machine}{features}</target>'


def read(execution: Execution, number: int) -> bytes:
    name, size = REGISTERS[number]
    if name.endswith("h") and name.startswith("ymm"):
        value = execution.register(name[:-1]) >> 128
    else:
        value = _FIXED[name] if name in _FIXED else execution.register(_OURS.get(name, name))
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def write(execution: Execution, number: int, data: bytes) -> None:
    name, size = REGISTERS[number]
    value = int.from_bytes(data[:size], "little")
    if name.endswith("h") and name.startswith("ymm"):
        execution.set_register(name[:-1], value << 128 | execution.register(f"x{name[1:-1]}"))
    elif name not in _FIXED:
        execution.set_register(_OURS.get(name, name), value)
