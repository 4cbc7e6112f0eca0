"""Simple integer vector instructions, as general-register code for one quadword of their operands.

Where a quadword holds several elements, the code keeps carries and shifted bits from crossing
between them. It may change the flags.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from harness.machine.operands import register

_ELEMENT_BITS = {"b": 8, "w": 16, "d": 32, "q": 64}


class Step(NamedTuple):
    """The 64-bit registers of one operation. Only `first` and `second` may be the same, and the
    code leaves those two as they are."""

    result: str
    first: str
    second: str  # or, for a shift, the count in decimal
    mask: str  # free to use, mostly for a constant
    work: str  # free to use


def _in_each_element(value: int, bits: int) -> int:
    return sum(value << position for position in range(0, 64, bits))


def _sign_bits(bits: int) -> int:
    return _in_each_element(1 << bits - 1, bits)


def _dword(name: str) -> str:
    return register(name).resized(4).name


def _bitwise(mnemonic: str, step: Step) -> str:
    return f"mov {step.result}, {step.first}\n{mnemonic} {step.result}, {step.second}"


def _and_not(step: Step) -> str:
    return f"andn {step.result}, {step.first}, {step.second}"


def _add(bits: int, step: Step) -> str:
    """Add without the sign bits, so that no carry leaves an element. Then add those by `xor`."""
    result, first, second, signs, work = step
    if bits == 64:
        return f"lea {result}, [{first} + {second}]"
    return f"""
        mov {signs}, {_sign_bits(bits)}
        andn {result}, {signs}, {first}
        andn {work}, {signs}, {second}
        add {result}, {work}
        mov {work}, {first}
        xor {work}, {second}
        and {work}, {signs}
        xor {result}, {work}"""


def _subtract(bits: int, step: Step) -> str:
    """Set the first operand's sign bits and clear the second's, so that no borrow leaves an
    element. Then correct the result's sign bits by `xor`."""
    result, first, second, signs, work = step
    if bits == 64:
        return _bitwise("sub", step)
    return f"""
        mov {signs}, {_sign_bits(bits)}
        mov {result}, {first}
        or {result}, {signs}
        andn {work}, {signs}, {second}
        sub {result}, {work}
        mov {work}, {first}
        xor {work}, {second}
        andn {work}, {work}, {signs}
        xor {result}, {work}"""


def _shift(mnemonic: str, bits: int, step: Step) -> str:
    """A logical shift of the whole quadword, less the bits that come from another element."""
    count, ones = int(step.second), (1 << bits) - 1
    if count >= bits:
        return f"mov {step.result}, 0"
    shifted = f"mov {step.result}, {step.first}\n{mnemonic} {step.result}, {count}"
    if bits == 64:
        return shifted
    kept = ones << count & ones if mnemonic == "shl" else ones >> count
    mask = _in_each_element(kept, bits)
    return f"{shifted}\nmov {step.mask}, {mask}\nand {step.result}, {step.mask}"


def _shift_arithmetic(bits: int, step: Step) -> str:
    """A logical shift, and then ones in the top bits of each negative element."""
    count = min(int(step.second), bits - 1)
    result, first, _, signs, work = step
    return f"""
        {_shift("shr", bits, step._replace(second=str(count)))}
        mov {signs}, {_sign_bits(bits)}
        and {signs}, {first}
        mov {work}, {signs}
        shr {work}, {count}
        sub {signs}, {work}
        lea {result}, [{result} + {signs}*2]"""


def _multiply_low_dwords(step: Step) -> str:
    return f"""
        mov {_dword(step.result)}, {_dword(step.first)}
        mov {_dword(step.work)}, {_dword(step.second)}
        imul {step.result}, {step.work}"""


def _each_dword(operation: str, step: Step) -> str:
    """`operation` is code for one dword, which combines {other} into {value}."""
    result, first, second, high, work = step
    return f"""
        mov {_dword(result)}, {_dword(first)}
        {operation.format(value=_dword(result), other=_dword(second))}
        mov {high}, {first}
        shr {high}, 32
        mov {work}, {second}
        shr {work}, 32
        {operation.format(value=_dword(high), other=_dword(work))}
        shl {high}, 32
        or {result}, {high}"""


def _choose_if(condition: str) -> Callable[[Step], str]:
    return partial(_each_dword, f"cmp {{value}}, {{other}}\ncmov{condition} {{value}}, {{other}}")


def _bitwise_forms(name: str) -> tuple[str, ...]:
    return f"vp{name}", f"v{name}ps", f"v{name}pd"


#: By mnemonic: the code for an instruction with two vector sources.
COMBINING: dict[str, Callable[[Step], str]] = {
    **dict.fromkeys(_bitwise_forms("and"), partial(_bitwise, "and")),
    **dict.fromkeys(_bitwise_forms("or"), partial(_bitwise, "or")),
    **dict.fromkeys(_bitwise_forms("xor"), partial(_bitwise, "xor")),
    **dict.fromkeys(_bitwise_forms("andn"), _and_not),
    **{f"vpadd{letter}": partial(_add, bits) for letter, bits in _ELEMENT_BITS.items()},
    **{f"vpsub{letter}": partial(_subtract, bits) for letter, bits in _ELEMENT_BITS.items()},
    "vpmuludq": _multiply_low_dwords,
    "vpmulld": partial(_each_dword, "imul {value}, {other}"),
    "vpminsd": _choose_if("g"),
    "vpmaxsd": _choose_if("l"),
    "vpminud": _choose_if("a"),
    "vpmaxud": _choose_if("b"),
}
#: The same for a shift by an immediate.
SHIFTING: dict[str, Callable[[Step], str]] = {
    **{f"vpsll{letter}": partial(_shift, "shl", _ELEMENT_BITS[letter]) for letter in "wdq"},
    **{f"vpsrl{letter}": partial(_shift, "shr", _ELEMENT_BITS[letter]) for letter in "wdq"},
    **{f"vpsra{letter}": partial(_shift_arithmetic, _ELEMENT_BITS[letter]) for letter in "wd"},
}
MOVING = frozenset(("vmovdqa", "vmovdqu", "vmovaps", "vmovups", "vmovapd", "vmovupd"))
