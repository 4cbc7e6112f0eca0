"""VEX instructions in which each element goes its own way. None of this changes the flags."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.machine import private
from harness.machine.isa.avx.halves import Halves, halves_of, is_register
from harness.machine.isa.avx.within import one_source, same_in_each_half
from harness.machine.operands import Immediate, MemoryOperand, Operand, Register, register

_TABLE = private.scratch(32)
_SUFFIXES = {1: "b", 4: "d", 8: "q"}


def _repeated(value: int, size: int) -> str:
    """The place of a constant with this value in each element."""
    return f"[{private.constant(value.to_bytes(size, 'little') * (16 // size))}]"


def _extract(target: Register, place: str, index: int, size: int) -> str:
    """Copy an element of a half to a general register."""
    target = target.resized(max(4, size))
    if is_register(place):
        return f"pextr{_SUFFIXES[size]} {target}, {place}, {index}"
    mnemonic = "movzx" if size == 1 else "mov"
    return f"{mnemonic} {target}, {'byte ' * (size == 1)}{place[:-1]} + {index * size}]"


def _shift_each(halves: Halves, target: Register, source: Register, counts: Operand) -> None:
    """`shlx` and its like take the count modulo the size, so large counts are dealt with apart."""
    mnemonic = {"psll": "shlx", "psrl": "shrx", "psra": "sarx"}[halves.mnemonic[:4]]
    suffix = halves.mnemonic[-1]
    size = 4 if suffix == "d" else 8
    count_places = halves.loaded(counts, 2)
    result, limited = halves.temporaries(2)
    with halves.code.borrow("general", "general") as names:
        value, count = (register(name).resized(size) for name in names)
        for half in halves_of(target):
            halves.move(limited, count_places[half])
            if mnemonic == "sarx":
                halves.emit(f"pminud {limited}, {_repeated(31, 4)}")
            for index in range(16 // size):
                halves.emit(_extract(value, halves.place(source, half), index, size))
                halves.emit(_extract(count, limited, index, size))
                halves.emit(f"{mnemonic} {value}, {value}, {count}")
                halves.emit(f"pinsr{suffix} {result}, {value}, {index}")
            if mnemonic != "sarx":
                halves.emit(f"""
                    psrl{suffix} {limited}, {(8 * size).bit_length() - 1}
                    pcmpeq{suffix} {limited}, {_repeated(0, size)}
                    pand {result}, {limited}""")
            halves.move(halves.place(target, half), result)
    if target.size == 16:
        halves.zero_upper(target.number)


def _look_up(
    halves: Halves, target: Register, table: list[str], indices: list[str], size: int, mask: int
) -> None:
    """Each element of the target is one of the table's: the index, masked, counts dwords. If the
    mask cannot reach the table's upper half, each half of the target looks in its own."""
    result = halves.temporary()
    for half, place in enumerate(table):
        halves.move(f"[{_TABLE + 16 * half}]", place)
    with halves.code.borrow("general") as (name,):
        for half, place in enumerate(indices):
            start = _TABLE + (16 * half if mask < 4 else 0)
            halves.move(result, place)
            halves.emit(f"pand {result}, {_repeated(mask, size)}")
            for index in range(16 // size):
                halves.emit(_extract(register(name), result, index, size))
                halves.emit(f"pinsr{_SUFFIXES[size]} {result}, [{name} * 4 + {start}], {index}")
            halves.move(halves.place(target, half), result)
    if target.size == 16:
        halves.zero_upper(target.number)


def _permute_dwords(halves: Halves, target: Register, indices: Register, table: Operand) -> None:
    _look_up(halves, target, halves.loaded(table), halves.places(indices), size=4, mask=7)


def _permute_in_halves(halves: Halves, target: Register, table: Operand, control: Operand) -> None:
    is_double = halves.mnemonic == "permilpd"
    if not isinstance(control, Immediate):
        size, mask = (8, 2) if is_double else (4, 3)
        _look_up(halves, target, halves.places(table), halves.loaded(control, 1), size, mask)
    elif is_double:
        as_dwords = (0x44, 0x4E, 0xE4, 0xEE)  # what `pshufd` needs to move the qwords so
        immediates = [as_dwords[control.value >> 2 * half & 3] for half in range(2)]
        one_source(halves, "pshufd", target, table, [*immediates])
    else:
        same_in_each_half(halves, target, table, control)


class _Element(NamedTuple):
    number: int  # in the whole register
    half: int
    index_in_half: int


def _selected(halves: Halves, mask: Register, size: int, count: int) -> Iterator[_Element]:
    """The code that the caller writes for each element runs only if the element's sign is set in
    the mask. The caller has borrowed rcx."""
    for number in range(count):
        element = _Element(number, *divmod(number, 16 // size))
        top_byte = element.index_in_half * size + size - 1
        halves.emit(_extract(register("rcx"), halves.place(mask, element.half), top_byte, 1))
        halves.emit("rorx ecx, ecx, 7\nmovzx ecx, cl\njrcxz .skip")
        yield element
        halves.emit(".skip:")


def _move_masked(halves: Halves, target: Operand, mask: Register, source: Operand) -> None:
    """An element that the mask leaves out is not touched, so it cannot fault."""
    size = 4 if halves.mnemonic.endswith(("ps", "vd")) else 8
    suffix, count, code = _SUFFIXES[size], mask.size // size, halves.code
    operand = target if isinstance(target, MemoryOperand) else source
    assert isinstance(operand, MemoryOperand)
    results = halves.temporaries(len(halves_of(mask))) if operand is source else []
    with code.borrow("rcx"), code.borrow("general") as (pointer,):
        code.load_address(pointer, operand)
        at = MemoryOperand(register(pointer))
        value = register("rcx").resized(size)
        if isinstance(target, Register):
            for result in results:
                halves.emit(f"pxor {result}, {result}")
            for number, half, index in _selected(halves, mask, size, count):
                halves.emit(f"pinsr{suffix} {results[half]}, {at.part(number * size, size)}, {index}")
            halves.assign(target, *results)
            return
        for number, _, _ in _selected(halves, mask, size, count):  # Fault before any store.
            place = at.part(number * size, size)
            halves.emit(f"mov {value}, {place}\nmov {place}, {value}")
        for number, half, index in _selected(halves, mask, size, count):
            halves.emit(_extract(value, halves.place(source, half), index, size))
            halves.emit(f"mov {at.part(number * size, size)}, {value}")


def _gather(halves: Halves, target: Register, source: MemoryOperand, mask: Register) -> None:
    """The elements are gathered in temporaries, so that a fault leaves the target as it was."""
    indices, size, code = source.scaled, source.size, halves.code
    assert indices is not None
    index_size = 4 if halves.instruction.raw.is_vsib32 else 8
    count = min(target.size // size, indices.size // index_size)
    results = halves.temporaries(len(halves_of(target)))
    for result, place in zip(results, halves.places(target), strict=True):
        halves.move(result, place)
    with code.borrow("rcx"), code.borrow("general") as (name,):
        base, width = register(name), source.base.size if source.base else 8
        halves.emit(f"mov {base}, {source.base.whole if source.base else 0}")
        at = source._replace(base=base.resized(width), scaled=register("rcx").resized(width))
        for number, half, index in _selected(halves, mask, size, count):
            index_half, position = divmod(number, 16 // index_size)
            place = halves.place(indices, index_half)
            halves.emit(_extract(register("rcx"), place, position, index_size))
            if index_size == 4:
                halves.emit("movsxd rcx, ecx")
            halves.emit(f"pinsr{_SUFFIXES[size]} {results[half]}, {at}, {index}")
    if count * size == 8:
        halves.emit(f"movq {results[0]}, {results[0]}")
    halves.assign(target, *results)
    halves.emit(f"pxor {mask.whole}, {mask.whole}")
    halves.zero_upper(mask.number)


WRITERS: dict[str, Callable[..., None]] = {
    "psllvd psllvq psrlvd psrlvq psravd": _shift_each,
    "permd permps": _permute_dwords,
    "permilps permilpd": _permute_in_halves,
    "maskmovps maskmovpd pmaskmovd pmaskmovq": _move_masked,
    "pgatherdd pgatherdq pgatherqd pgatherqq gatherdps gatherdpd gatherqps gatherqpd": _gather,
}
