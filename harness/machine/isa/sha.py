"""The SHA extensions, which Unicorn lacks, as routines that run in the guest.

A routine finds its operands in scratch memory, as four dwords each, and leaves its result in place
of the first. The names of variables are those of FIPS 180-4.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from harness.machine import private

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.rewrite.code import Code

_OPERANDS = private.scratch(48)
#: The dwords of the first operand, of the second, and of xmm0, from the lowest.
_FIRST, _SECOND, _XMM0 = (
    [f"dword [{_OPERANDS + start + 4 * index}]" for index in range(4)] for start in (0, 16, 32)
)
_BORROWED = ("flags", "rax", "rcx", "rdx")
_BORROWED_FOR_ROUNDS = (*_BORROWED, "rbx", "rsi", "rdi", "r8")
_SHA1_CONSTANTS = (0x5A82_7999, 0x6ED9_EBA1, 0x8F1B_BCDC, 0xCA62_C1D6)


def carry_out(code: Code, instruction: Instruction) -> None:
    """The replacement for any SHA instruction."""
    mnemonic = instruction.mnemonic
    first, second = instruction.operands[:2]
    code.emit(f"movdqu [{_OPERANDS}], {first}")
    if instruction.memory:
        with code.borrow("vector") as (loaded,):
            code.emit(f"movdqu {loaded}, {second}\nmovdqu [{_OPERANDS + 16}], {loaded}")
    else:
        code.emit(f"movdqu [{_OPERANDS + 16}], {second}")
    if mnemonic == "sha256rnds2":
        code.emit(f"movq [{_OPERANDS + 32}], xmm0")
    stage = instruction.raw.immediate8 & 3 if mnemonic == "sha1rnds4" else 0
    with code.borrow(*(_BORROWED_FOR_ROUNDS if "rnds" in mnemonic else _BORROWED)):
        code.call(_routine(mnemonic, stage))
    code.emit(f"movdqu {first}, [{_OPERANDS}]")


@cache
def _routine(mnemonic: str, stage: int) -> str:
    lines = _sha1rnds4(stage) if mnemonic == "sha1rnds4" else _ROUTINES[mnemonic]()
    return "\n".join([*lines, "ret"])


def _choice(x: str, y: str, z: str) -> str:
    """eax = the bits of y where x is set, and of z elsewhere."""
    return f"mov eax, {y}\nxor eax, {z}\nand eax, {x}\nxor eax, {z}"


def _parity(x: str, y: str, z: str) -> str:
    return f"mov eax, {x}\nxor eax, {y}\nxor eax, {z}"


def _majority(x: str, y: str, z: str) -> str:
    return f"mov eax, {x}\nxor eax, {y}\nmov ecx, {y}\nxor ecx, {z}\nand eax, ecx\nxor eax, {y}"


def _sigma(x: str, first: int, second: int, third: int, last: str = "ror") -> str:
    """eax = the exclusive or of x rotated right by each of three amounts. With `last="shr"`, the
    third is a shift."""
    return f"""
        mov ecx, {x}
        rorx eax, ecx, {first}
        rorx edx, ecx, {second}
        {last} ecx, {third}
        xor eax, edx
        xor eax, ecx"""


def _sha1rnds4(stage: int) -> list[str]:
    mix = (_choice, _parity, _majority, _parity)[stage]
    a, b, c, d, e = "ebx", "esi", "edi", "r8d", "edx"
    lines = [f"mov {name}, {value}" for name, value in zip((d, c, b, a), _FIRST, strict=True)]
    lines.append(f"xor {e}, {e}")  # The first word of the message has e added already.
    for word in reversed(_SECOND):
        lines += [mix(b, c, d), f"add {e}, eax", f"rorx eax, {a}, 27", f"add {e}, eax"]
        lines += [f"add {e}, {word}", f"add {e}, {_SHA1_CONSTANTS[stage]}", f"ror {b}, 2"]
        a, b, c, d, e = e, a, b, c, d
    return lines + [
        f"mov {place}, {name}" for place, name in zip(_FIRST, (d, c, b, a), strict=True)
    ]


def _sha1nexte() -> list[str]:
    lines = [f"mov eax, {_FIRST[3]}\nror eax, 2\nadd {_SECOND[3]}, eax"]
    return lines + [f"mov eax, {_SECOND[index]}\nmov {_FIRST[index]}, eax" for index in range(4)]


def _sha1msg1() -> list[str]:
    words = [*reversed(_FIRST), *reversed(_SECOND)]
    return [f"mov eax, {words[index + 2]}\nxor {words[index]}, eax" for index in range(4)]


def _sha1msg2() -> list[str]:
    words = [*reversed(_SECOND), *reversed(_FIRST)]  # words 12 to 15, then the new 16 to 19
    return [
        f"mov eax, {word}\nxor eax, {words[index - 3]}\nrol eax, 1\nmov {word}, eax"
        for index, word in enumerate(words[4:], 4)
    ]


def _sha256rnds2() -> list[str]:
    h, g, d, c = _FIRST
    f, e, b, a = _SECOND
    lines = []
    for word, new_a, new_e in ((_XMM0[0], "ebx", "esi"), (_XMM0[1], "edi", "r8d")):
        lines += [f"mov {new_a}, {h}\nadd {new_a}, {word}"]
        lines += [_choice(e, f, g), f"add {new_a}, eax", _sigma(e, 6, 11, 25), f"add {new_a}, eax"]
        lines += [f"mov {new_e}, {d}\nadd {new_e}, {new_a}"]
        lines += [_majority(a, b, c), f"add {new_a}, eax", _sigma(a, 2, 13, 22)]
        lines += [f"add {new_a}, eax"]
        a, b, c, d, e, f, g, h = new_a, a, b, c, new_e, e, f, g
    return lines + [
        f"mov {place}, {name}" for place, name in zip(_FIRST, (f, e, b, a), strict=True)
    ]


def _sha256msg1() -> list[str]:
    words = [*_FIRST, _SECOND[0]]
    return [f"{_sigma(words[i + 1], 7, 18, 3, last='shr')}\nadd {words[i]}, eax" for i in range(4)]


def _sha256msg2() -> list[str]:
    words = [*_SECOND[2:], *_FIRST]  # words 14 and 15, then the new 16 to 19
    return [
        f"{_sigma(words[i], 17, 19, 10, last='shr')}\nadd {words[i + 2]}, eax" for i in range(4)
    ]


_ROUTINES: dict[str, Callable[[], list[str]]] = {
    "sha1nexte": _sha1nexte,
    "sha1msg1": _sha1msg1,
    "sha1msg2": _sha1msg2,
    "sha256rnds2": _sha256rnds2,
    "sha256msg1": _sha256msg1,
    "sha256msg2": _sha256msg2,
}
