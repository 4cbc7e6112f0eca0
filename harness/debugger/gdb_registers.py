"""The registers, as GDB numbers and describes them."""

from __future__ import annotations

from harness.machine import engine as uc
from harness.machine import fpu
from harness.machine.boot import USER_CODE, USER_DATA
from harness.machine.cpu import Machine
from harness.machine.registers import FLAGS, MASK, NAMES, RFLAGS, USER_FLAGS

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
}
REGISTERS = [(name, size) for feature in _FEATURES.values() for name, size, _ in feature]

_FIXED = {"cs": USER_CODE, "ss": USER_DATA, "orig_rax": MASK}
_UNICORN = {
    **{"fctrl": uc.REG_FPCW, "fstat": uc.REG_FPSW, "ftag": uc.REG_FPTAG, "mxcsr": uc.REG_MXCSR},
    **{"fs_base": uc.REG_FS_BASE, "gs_base": uc.REG_GS_BASE},
    **{f"xmm{index}": uc.REG_XMM0 + index for index in range(16)},
}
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


def _in_unicorn(machine: Machine, name: str) -> int | None:
    if name.startswith("st"):
        return fpu.stack_register(machine.engine.get(uc.REG_FPSW), int(name[2:]))
    return _UNICORN.get(name)


def read(machine: Machine, number: int) -> bytes:
    name, size = REGISTERS[number]
    if name in NAMES or name == "eflags":
        value = machine.registers[NAMES.index(name) if name in NAMES else RFLAGS]
    elif register := _in_unicorn(machine, name):
        value = machine.engine.get(register, size)
    else:
        value = _FIXED.get(name, 0)
    return value.to_bytes(size, "little")


def write(machine: Machine, number: int, data: bytes) -> None:
    name, size = REGISTERS[number]
    value, registers = int.from_bytes(data[:size], "little"), machine.registers
    if name in NAMES:
        registers[NAMES.index(name)] = value
    elif name == "eflags":
        registers[RFLAGS] = registers[RFLAGS] & ~USER_FLAGS | value & USER_FLAGS
    elif register := _in_unicorn(machine, name):
        machine.engine.set(register, value)
