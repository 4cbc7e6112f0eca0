"""The string comparisons of SSE4.2: `pcmpistri`, `pcmpistrm`, `pcmpestri` and `pcmpestrm`.

Unicorn has two faults in them. It takes some explicit lengths as negative, and then reads outside
its own memory. And its search for a substring misses one that begins at the end of the register.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from harness.machine import private

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.rewrite.code import Code

# The fields of the immediate.
_WORDS = 0x01  # characters have 16 bits
_AGGREGATION = 0x0C  # the kind of comparison
_NEGATE = 0x10
_ONLY_VALID = 0x20  # negate only within the haystack's length
_LAST_OR_WIDE = 0x40  # give the last index, or a mask with all bits of each character set

_SUBSTRING = 0x0C  # the aggregation that the manuals call "equal ordered"

_NEEDLE = private.scratch(32)


class _Comparison(NamedTuple):
    """What one instruction asks for."""

    mnemonic: str  # as in SSE, without iced's suffix for 64-bit lengths
    control: int  # the immediate
    lengths: tuple[str, ...]  # the registers that hold them, if they are explicit

    @property
    def width(self) -> int:
        return 2 if self.control & _WORDS else 1

    @property
    def capacity(self) -> int:
        """How many characters a register holds."""
        return 16 // self.width

    @property
    def gives_index(self) -> bool:
        return self.mnemonic.endswith("i")


def needs_repair(instruction: Instruction) -> bool:
    is_search = instruction.raw.immediate8 & _AGGREGATION == _SUBSTRING
    return bool(is_search or "pcmpe" in instruction.mnemonic)


def compare(code: Code, instruction: Instruction) -> None:
    """The replacement for any of the four instructions, or for their VEX forms."""
    first, second, _ = instruction.operands
    mnemonic = instruction.mnemonic.removeprefix("v")
    lengths = ("rax", "rdx") if mnemonic.endswith("64") else ("eax", "edx")
    how = _Comparison(
        mnemonic.removesuffix("64"),
        instruction.raw.immediate8,
        lengths if mnemonic.startswith("pcmpe") else (),
    )
    if not needs_repair(instruction):
        code.emit(f"{how.mnemonic} {first}, {second}, {how.control}")
        return
    with code.borrow("vector", "rax", "rdx", "rsi") as (haystack, *_):
        code.emit(f"movdqu {haystack}, {second}")  # Nothing after this can fault.
        for length in how.lengths:
            _limit_length(code, length, how.capacity)
        if how.control & _AGGREGATION == _SUBSTRING:
            with code.borrow("vector", "rdi", "rbx") as (work, *_):
                _search(code, how, str(first), haystack, work)
                _give_result(code, how)
        else:
            code.emit(f"{how.mnemonic} {first}, {haystack}, {how.control}")


def _limit_length(code: Code, length: str, count: int) -> None:
    """length = min(abs(length), count)"""
    other = "rsi" if length.startswith("r") else "esi"
    code.emit(f"""
        mov {other}, {length}
        neg {length}
        cmovs {length}, {other}
        mov esi, {count}
        cmp {length}, {other}
        cmova {length}, {other}""")


def _equal_characters(how: _Comparison, work: str, other: str) -> str:
    """esi = a bit for each character of `work` that equals the same one of `other`."""
    if how.width == 1:
        return f"pcmpeqb {work}, {other}\npmovmskb esi, {work}"
    zeros = private.constant(bytes(16))
    return f"pcmpeqw {work}, {other}\npacksswb {work}, [{zeros}]\npmovmskb esi, {work}"


def _search(code: Code, how: _Comparison, needle: str, haystack: str, work: str) -> None:
    """Leave a bit in edi for each place where the needle begins, as far as the haystack's register
    reaches; the needle's length in eax, and the haystack's in edx."""
    if not how.lengths:
        for length, string in (("eax", needle), ("edx", haystack)):
            code.emit(f"pxor {work}, {work}\n{_equal_characters(how, work, string)}")
            code.emit(f"or esi, {1 << how.capacity}\ntzcnt {length}, esi")
    spread = private.constant(bytes(range(how.width)) * how.capacity)
    code.emit(f"""
        movdqu [{_NEEDLE}], {needle}
        mov edi, {(1 << how.capacity) - 1}
        mov ebx, eax
    .character:
        dec ebx
        js .done
        pinsrw {work}, word [rbx * {how.width} + {_NEEDLE}], 0
        pshufb {work}, [{spread}]
        {_equal_characters(how, work, haystack)}
        bzhi esi, esi, edx
        or esi, {-1 << how.capacity}       ; past the register, anything may follow
        shrx esi, esi, ebx
        and edi, esi
        jnz .character
    .done:""")


def _give_result(code: Code, how: _Comparison) -> None:
    """Turn what `_search` leaves into the flags, and ecx or xmm0."""
    if how.control & _NEGATE:
        code.emit(f"mov esi, {(1 << how.capacity) - 1}")
        if how.control & _ONLY_VALID:
            code.emit("bzhi esi, esi, edx")
        code.emit("xor edi, esi")
    if how.gives_index:
        scan = "bsr" if how.control & _LAST_OR_WIDE else "bsf"
        code.emit(f"mov esi, {how.capacity}\n{scan} ecx, edi\ncmovz ecx, esi")
    else:
        code.emit("movd xmm0, edi")
        if how.control & _LAST_OR_WIDE:
            places = [byte // how.width for byte in range(16)]
            spread = private.constant(bytes(place // 8 for place in places))
            bits = private.constant(bytes(1 << place % 8 for place in places))
            code.emit(f"pshufb xmm0, [{spread}]\npand xmm0, [{bits}]\npcmpeqb xmm0, [{bits}]")
    code.emit(f"""
        cmp eax, {how.capacity}
        sbb eax, eax
        and eax, 0x8000                 ; SF: the needle is short
        cmp edx, {how.capacity}
        sbb edx, edx
        and edx, 0x4000                 ; ZF: the haystack is short
        or eax, edx
        test edi, edi
        setnz dl                        ; CF: any bit is set
        or ah, dl
        shl edi, 31
        add edi, edi                    ; OF: the lowest bit is set
        sahf""")
