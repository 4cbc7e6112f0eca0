"""VEX instructions that do the same to each half: their SSE namesake, once or twice."""

from __future__ import annotations

from collections.abc import Callable

from harness.machine import iced, private
from harness.machine.instruction import Instruction
from harness.machine.isa import alignment, strings, uppers
from harness.machine.isa.avx.halves import LOW, Halves, halves_of, is_register
from harness.machine.isa.packed import HORIZONTAL
from harness.machine.operands import VECTOR, Immediate, MemoryOperand, Operand, Register
from harness.machine.rewrite.code import Code

#: How many bits of the immediate the low half takes, where the upper half has bits of its own.
_BITS_FOR_LOW_HALF = {"blendps": 4, "blendpd": 2, "shufpd": 2, "mpsadbw": 3}
_SSE_EQUIVALENTS = {"pblendd": "blendps", "permilps": "pshufd"}
#: Not floating point, where the order decides which of two NaNs is kept.
_COMMUTATIVE = ("padd", "pmul", "pmin", "pmax", "pavg", "pcmpeq", "por", "pxor", "xorp", "orp")


def same_in_each_half(halves: Halves, target: Operand, *sources: Operand) -> None:
    mnemonic = _SSE_EQUIVALENTS.get(halves.mnemonic, halves.mnemonic)
    immediates: list[int | None] = [None, None]
    if isinstance(sources[-1], Immediate):
        value, sources = sources[-1].value, sources[:-1]
        immediates = [value, value >> _BITS_FOR_LOW_HALF.get(mnemonic, 0)]
    if not (isinstance(target, Register) and target.kind == VECTOR):
        halves.operate(mnemonic, halves.place(target), halves.place(sources[0]), immediates[LOW])
    elif len(sources) == 1:
        one_source(halves, mnemonic, target, sources[0], immediates)
    else:
        _two_sources(halves, mnemonic, target, sources[0], sources[1], immediates)


def one_source(
    halves: Halves, mnemonic: str, target: Register, source: Operand, immediates: list[int | None]
) -> None:
    # Unicorn's `movsldup` and `movshdup` change the register before they have read all 16 bytes.
    is_loaded_first = target.size == 32 or mnemonic in ("movsldup", "movshdup")
    sources = halves.loaded(source) if is_loaded_first else halves.places(source)
    for half, place in enumerate(halves.places(target)):
        result = place if is_register(place) else halves.temporary()
        halves.operate(mnemonic, result, sources[half], immediates[half])
        halves.move(place, result)
    _clear_rest(halves, target)


def _two_sources(
    halves: Halves,
    mnemonic: str,
    target: Register,
    first: Operand,
    second: Operand,
    immediates: list[int | None],
) -> None:
    seconds = halves.loaded(second) if target.size == 32 else halves.places(second)
    may_fault = isinstance(second, MemoryOperand) and target.size == 16
    for half, place in enumerate(halves.places(target)):
        operands = halves.place(first, half), seconds[half]
        _combine(halves, mnemonic, place, *operands, immediates[half], may_fault)
    _clear_rest(halves, target)


def _combine(
    halves: Halves,
    mnemonic: str,
    target: str,
    first: str,
    second: str,
    immediate: int | None = None,
    may_fault: bool = False,
) -> None:
    """target = first op second, for one half. The first temporary may be used. `may_fault` says
    that `second` is the program's memory, so the target must not change before that is read."""
    if target == second and (mnemonic.startswith(_COMMUTATIVE) or mnemonic == "pand"):
        first, second = second, first
    if target == first:
        in_place = not (target == second and mnemonic.startswith(HORIZONTAL))
    else:
        in_place = target != second and not may_fault
    result = target if in_place and is_register(target) else halves.temporary()
    halves.move(result, first)
    halves.operate(mnemonic, result, second, immediate)
    halves.move(target, result)


def _clear_rest(halves: Halves, target: Operand) -> None:
    """A VEX instruction that writes an xmm register clears the rest of the ymm register."""
    if isinstance(target, Register) and target.size == 16:
        halves.zero_upper(target.number)


def _move(halves: Halves, target: Operand, source: Operand) -> None:
    sources = halves.places(source)
    if isinstance(source, MemoryOperand) and not alignment.boundary(halves.instruction):
        # The operand may run into a missing page, and then the target must stay as it is.
        copies = halves.temporaries(len(sources))
        for copy, place in zip(copies, sources, strict=True):
            halves.move(copy, place)
        sources = copies
    reader = _next_user(halves.code, target) if isinstance(target, Register) else None
    for half, place in enumerate(sources):
        halves.move(halves.place(target, half), place, reader)
    _clear_rest(halves, target)


def _next_user(code: Code, target: Register) -> Instruction | None:
    later = code.instructions[code.position + 1 :]
    return next((each for each in later if target.whole in each.uses), None)


def _compare(halves: Halves, first: Operand, second: Operand) -> None:
    """`comiss` and its like write only the flags."""
    halves.operate(halves.mnemonic, halves.place(first), halves.place(second))


def _compare_strings(halves: Halves, *_operands: Operand) -> None:
    strings.compare(halves.code, halves.instruction)
    if "strm" in halves.mnemonic:
        halves.zero_upper(0)


def _store_masked_bytes(halves: Halves, *_operands: Operand) -> None:
    """`maskmovdqu` has an implied operand, so the SSE instruction cannot be written as text."""
    legacy = halves.instruction.raw.copy()
    legacy.code = iced.Code.MASKMOVDQU_RDI_XMM_XMM
    halves.code.bytes += halves.instruction.encoded_again(legacy).code


def _shift(halves: Halves, target: Register, source: Operand, count: Operand) -> None:
    """Both halves shift by one count. It may be in the target's low half, so that goes last."""
    is_wide_from_memory = isinstance(count, MemoryOperand) and target.size == 32
    (place,) = halves.loaded(count, 1) if is_wide_from_memory else halves.places(count)
    if isinstance(count, Immediate) and not halves.mnemonic.endswith("dq"):
        # Twice as fast: Unicorn stores an immediate in two parts, which stalls the host's load.
        place = f"[{private.constant(count.value.to_bytes(16, 'little'))}]"
    may_fault = isinstance(count, MemoryOperand) and not is_wide_from_memory
    for half in reversed(halves_of(target)):
        places = halves.place(target, half), halves.place(source, half), place
        _combine(halves, halves.mnemonic, *places, may_fault=may_fault)
    _clear_rest(halves, target)


def _blend_by_mask(
    halves: Halves, target: Register, first: Operand, second: Operand, mask: Operand
) -> None:
    """The SSE instruction takes its mask in xmm0, whose own value waits in `aside` meanwhile."""
    seconds = halves.loaded(second, 2)
    result, aside = halves.temporaries(2)
    if result == "xmm0":
        result, aside = aside, result
    for half in halves_of(target):
        halves.move(result, halves.place(first, half))
        halves.move(aside, "xmm0")
        halves.move("xmm0", halves.place(mask, half))
        halves.operate(halves.mnemonic, result, aside if seconds[half] == "xmm0" else seconds[half])
        halves.move("xmm0", aside)
        halves.move(halves.place(target, half), result)
    _clear_rest(halves, target)


_ZERO_UPPER_HALVES = (
    "".join(f"mov qword [{uppers.home(0) + 8 * n}], 0\n" for n in range(32)) + "ret"
)


def _zero_upper(halves: Halves) -> None:
    halves.code.release()
    halves.code.call(_ZERO_UPPER_HALVES)


def _zero_all(halves: Halves) -> None:
    _zero_upper(halves)
    halves.emit("\n".join(f"pxor xmm{number}, xmm{number}" for number in range(16)))


WRITERS: dict[str, Callable[..., None]] = {
    "movaps movapd movups movupd movdqa movdqu lddqu movntps movntpd movntdq movntdqa": _move,
    "comiss comisd ucomiss ucomisd": _compare,
    "pcmpistri pcmpistrm pcmpestri pcmpestrm pcmpestri64 pcmpestrm64": _compare_strings,
    "maskmovdqu": _store_masked_bytes,
    "psllw pslld psllq pslldq psrlw psrld psrlq psrldq psraw psrad": _shift,
    "blendvps blendvpd pblendvb": _blend_by_mask,
    "zeroupper": _zero_upper,
    "zeroall": _zero_all,
}
