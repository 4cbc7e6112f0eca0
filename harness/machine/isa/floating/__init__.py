"""Floating point: the x87, SSE arithmetic, FMA and F16C, with their flags and exceptions.

Unicorn's arithmetic is right for ordinary numbers under the default settings, and it gathers
exception flags, although it never reports them. So most SSE instructions run as they are. The
others get a replacement that runs in the guest where the case is ordinary, and otherwise calls
an exact model in Python.

    state.py, window.py, record.py              the registers, and where Unicorn keeps them
    words.py, image.py                          their bits, and their layout in memory
    arithmetic.py, functions.py, exact_*.py     the exact model; mnemonics.py finds its methods
    sse.py, fma*.py, half.py, lanes.py          replacements for vector instructions
    x87*.py, transcendental.py, wide.py         replacements for the x87
    controls.py                                 replacements that read or load the settings
    careful.py, mmx.py                          checks around other replacements
    writing.py, immediates.py                   what several of these share

A machine turns *careful*, and stays so, when a program first unmasks an exception, has denormals
flushed, or gives the x87 an unusual value or a stack fault. Its replacements then check more.

Each part is imported when a program first uses it.
"""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from harness.machine.operands import MMX, Register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

#: The SSE instructions that Unicorn may get wrong even under the default MXCSR.
_REPAIRED = r"cmp[ps][sd]|round..|dpp.|rcp.s|rsqrt.s|cvtps2pd|cvtdq2pd|cvtt?ps2pi|cvtpi2p."
#: The module that has an instruction's replacement, by a pattern for its mnemonic.
_MODULES = {
    _REPAIRED: "sse",
    r"vfn?m(add|sub).*": "fma",
    r"vcvtph2ps|vcvtps2ph": "half",
    r"v?(ld|st)mxcsr|f?x(save|rstor).*": "controls",
    r"fn(init|clex|stsw|stenv|save)|fld(cw|env)|frstor": "controls",
    r"f(?!nstcw|neni|ndisi|nsetpm).*": "x87",
}


@cache
def _module_of(mnemonic: str) -> str:
    return next((name for names, name in _MODULES.items() if re.fullmatch(names, mnemonic)), "")


def replacement(instruction: Instruction) -> Replacement | None:
    """The replacement for a whole instruction. None if Unicorn may run it as it is, or if it is
    a VEX instruction to be split into SSE halves for `emit`."""
    name = _module_of(instruction.mnemonic)
    if not name:
        return None
    chosen: Replacement | None = import_module(f"{__name__}.{name}").replacement(instruction)
    return chosen


def emit(
    code: Code, mnemonic: str, destination: str, source: str, immediate: int | None = None
) -> None:
    """Write one SSE instruction, repaired if Unicorn has it wrong. Comparisons take all 32 of
    AVX's predicates. Only the reading of the source can fault."""
    if _module_of(mnemonic) == "sse":
        from harness.machine.isa.floating import sse

        sse.emit(code, mnemonic, destination, source, immediate)
    elif immediate is None:
        code.emit(f"{mnemonic} {destination}, {source}")
    else:
        code.emit(f"{mnemonic} {destination}, {source}, {immediate}")


def guarded(
    instruction: Instruction, inner: Replacement | None, modes: frozenset[str]
) -> Replacement | None:
    """Put the checks of the careful mode and of MMX around a vector instruction, if it needs them.
    `inner` is its replacement so far, or None if it runs as it is."""
    if "careful" in modes:
        from harness.machine.isa.floating import careful

        inner = careful.watched(instruction, inner)
    if _is_mmx(instruction):
        from harness.machine.isa.floating import mmx

        inner = mmx.shared_with_x87(inner, modes)
    return inner


def after_pending_exception(
    instruction: Instruction, inner: Replacement | None, modes: frozenset[str]
) -> Replacement | None:
    """An MMX instruction raises a pending x87 exception before any fault of its own."""
    if not (inner and "careful" in modes and _is_mmx(instruction)):
        return inner

    def waiting_first(code: Code, instruction: Instruction) -> None:
        code.emit("wait")
        inner(code, instruction)

    return waiting_first


def _is_mmx(instruction: Instruction) -> bool:
    kinds = (each.kind for each in instruction.operands if isinstance(each, Register))
    return instruction.mnemonic == "emms" or MMX in kinds
