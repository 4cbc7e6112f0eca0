"""VEX instructions that move data between the halves of a register, or combine the two."""

from __future__ import annotations

from collections.abc import Callable

from harness.machine import private
from harness.machine.isa.avx.halves import LOW, UPPER, Halves, displaced, halves_of, is_register
from harness.machine.isa.avx.within import same_in_each_half
from harness.machine.operands import Immediate, MemoryOperand, Operand, Register, register

#: How many bytes make one half of a widened result, by the end of the mnemonic, if not 8.
_WIDENED_BYTES = {"bd": 4, "wq": 4, "bq": 2}
_LOADS = {4: "movd", 8: "movq", 16: "movdqu"}


def _constant(data: bytes) -> str:
    return f"[{private.constant(data)}]"


def _widen(halves: Halves, target: Register, source: Operand) -> None:
    """Each half of the result comes from half of the source."""
    if target.size == 16:
        same_in_each_half(halves, target, source)
        return
    low, upper = halves.temporaries(2)
    size = _WIDENED_BYTES.get(halves.mnemonic[-2:], 8)
    if isinstance(source, MemoryOperand):
        halves.emit(f"{_LOADS[source.size]} {low}, {source}")
    else:
        halves.move(low, halves.place(source))
    if size == 8:
        halves.emit(f"movhlps {upper}, {low}")
    else:
        halves.emit(f"movdqu {upper}, {low}\npsrldq {upper}, {size}")
    for half in (low, upper):
        halves.operate(halves.mnemonic, half, half)
    halves.assign(target, low, upper)


def _narrow(halves: Halves, target: Register, source: Operand) -> None:
    """Each half of the source gives 8 bytes of the result."""
    if source.size == 16:
        same_in_each_half(halves, target, source)
        return
    sources = halves.loaded(source)
    low, upper = halves.temporaries(2)
    halves.operate(halves.mnemonic, low, sources[LOW])
    halves.operate(halves.mnemonic, upper, sources[UPPER])
    halves.emit(f"movlhps {low}, {upper}")
    halves.assign(target, low)


def _broadcast(size: int) -> Callable[[Halves, Register, Operand], None]:
    """The writer that fills a register with copies of an element of `size` bytes."""

    def write(halves: Halves, target: Register, source: Operand) -> None:
        result, place = target.whole, halves.place(source)
        if size == 16:
            (place,) = halves.loaded(source)
            halves.move(result, place)
        elif size == 8:
            halves.emit(f"movddup {result}, {place}")
        elif size == 4:
            halves.emit(f"movss {result}, {place}\npshufd {result}, {result}, 0")
        else:
            if is_register(place):
                halves.move(result, place)
            else:
                halves.emit(f"pinsr{'b' if size == 1 else 'w'} {result}, {place}, 0")
            halves.emit(f"pshufb {result}, {_constant(bytes(range(size)) * (16 // size))}")
        halves.assign(target, *[result for _ in halves_of(target)])

    return write


def _extract_half(halves: Halves, target: Operand, source: Register, which: Immediate) -> None:
    place = halves.place(source, which.value & 1)
    if isinstance(target, Register):
        halves.assign(target, place)
    else:
        halves.move(halves.place(target), place)


def _insert_half(
    halves: Halves, target: Register, first: Register, second: Operand, which: Immediate
) -> None:
    half = which.value & 1
    (inserted,) = halves.loaded(second)
    halves.move(halves.place(target, half), inserted)  # first, as it may be the target's low half
    halves.move(halves.place(target, 1 - half), halves.place(first, 1 - half))


def _permute_halves(
    halves: Halves, target: Register, first: Register, second: Operand, control: Immediate
) -> None:
    """Each half of the immediate chooses one of four halves, or zeros if its top bit is set."""
    choices = [*halves.places(first), *halves.loaded(second, 1)]
    low, upper = (
        _constant(bytes(16)) if selector & 8 else choices[selector & 3]
        for selector in (control.value, control.value >> 4)
    )
    if upper == target.whole:  # It is about to be overwritten.
        upper = halves.temporary()
        halves.move(upper, target.whole)
    halves.assign(target, low, upper)


def _permute_qwords(halves: Halves, target: Register, source: Operand, control: Immediate) -> None:
    sources = halves.loaded(source, 2)
    results = halves.temporaries(2)
    for index in range(4):
        half, is_high = divmod(control.value >> 2 * index & 3, 2)
        _move_qword(
            halves, results[index // 2], sources[half], to_high=index % 2, from_high=is_high
        )
    halves.assign(target, *results)


def _move_qword(halves: Halves, target: str, source: str, to_high: int, from_high: int) -> None:
    """Move one qword. Filling a register's low qword may clear its high one, so do that first."""
    if not is_register(source):
        part = displaced(source, 8 * from_high)
        halves.emit(f"{'movhps' if to_high else 'movlps'} {target}, {part}")
    elif to_high and from_high:
        halves.emit(f"shufpd {target}, {source}, 2")
    elif to_high:
        halves.emit(f"movlhps {target}, {source}")
    else:
        halves.emit(f"{'movhlps' if from_high else 'movq'} {target}, {source}")


def _gather_signs(halves: Halves, target: Register, source: Register) -> None:
    result = target.resized(4)
    if source.size == 16:
        halves.emit(f"{halves.mnemonic} {result}, {source}")
        return
    upper = halves.place(source, UPPER)
    if not is_register(upper):
        upper = halves.temporary()
        halves.move(upper, halves.place(source, UPPER))
    bits = {"pmovmskb": 16, "movmskps": 4, "movmskpd": 2}[halves.mnemonic]
    with halves.code.borrow("general") as (name,):
        high = register(name).resized(4)
        halves.emit(f"""
            {halves.mnemonic} {high}, {upper}
            {halves.mnemonic} {result}, {source.whole}
            rorx {high}, {high}, {32 - bits}
            lea {result}, [{target.whole} + {name}]""")


#: The bits that each instruction tests, in a qword.
_TESTED_BITS = {"ptest": b"\xff" * 8, "testps": b"\0\0\0\x80" * 2, "testpd": bytes(7) + b"\x80"}


def _test_bits(halves: Halves, first: Register, second: Operand) -> None:
    """ZF says that `first & second` is zero, and CF that `~first & second` is. The two are folded
    by `por` into the low and the high qword of one register. A `ptest` of that against a mask for
    the low qword then sets both flags."""
    if halves.mnemonic == "ptest" and first.size == 16:
        halves.emit(f"ptest {first}, {halves.place(second)}")
        return
    seconds = halves.loaded(second, 3)
    inside, outside, work = halves.temporaries(3)
    for total, mnemonic in ((inside, "pand"), (outside, "pandn")):
        for half in halves_of(first):
            part = work if half == UPPER else total
            halves.move(part, halves.place(first, half))
            halves.emit(f"{mnemonic} {part}, {seconds[half]}")
        if first.size == 32:
            halves.emit(f"por {total}, {work}")
    halves.emit(f"""
        movdqu {work}, {outside}
        movhlps {work}, {inside}
        movlhps {inside}, {outside}
        por {inside}, {work}""")
    if halves.mnemonic != "ptest":
        halves.emit(f"pand {inside}, {_constant(_TESTED_BITS[halves.mnemonic] * 2)}")
    halves.emit(f"movq {work}, qword {_constant(_TESTED_BITS['ptest'])}\nptest {work}, {inside}")


WRITERS: dict[str, Callable[..., None]] = {
    "pmovsxbw pmovsxbd pmovsxbq pmovsxwd pmovsxwq pmovsxdq": _widen,
    "pmovzxbw pmovzxbd pmovzxbq pmovzxwd pmovzxwq pmovzxdq": _widen,
    "cvtps2pd cvtdq2pd": _widen,
    "cvtpd2ps cvtpd2dq cvttpd2dq": _narrow,
    "pbroadcastb": _broadcast(1),
    "pbroadcastw": _broadcast(2),
    "pbroadcastd broadcastss": _broadcast(4),
    "pbroadcastq broadcastsd": _broadcast(8),
    "broadcastf128 broadcasti128": _broadcast(16),
    "extractf128 extracti128": _extract_half,
    "insertf128 inserti128": _insert_half,
    "perm2f128 perm2i128": _permute_halves,
    "permq permpd": _permute_qwords,
    "pmovmskb movmskps movmskpd": _gather_signs,
    "ptest testps testpd": _test_bits,
}
