"""VEX instructions that treat each element separately: variable shifts and permutes, masked moves
and gathers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.machine import private
from harness.machine.isa.avx.halves import Halves, displaced, halves_of, is_register
from harness.machine.isa.avx.within import one_source, same_in_each_half
from harness.machine.operands import Immediate, MemoryOperand, Operand, Register, register

_TABLE = private.scratch(32)
_UNSELECTED = private.scratch(8)  # what is accessed in place of an element that a mask leaves out
_SUFFIXES = {1: "b", 4: "d", 8: "q"}


def _repeated(value: int, size: int) -> str:
    """The place of a constant with this value in each element."""
    return f"[{private.constant(value.to_bytes(size, 'little') * (16 // size))}]"


class _Element(NamedTuple):
    """One element of a vector."""

    number: int  # counted through both halves
    size: int

    @property
    def half(self) -> int:
        return self.number * self.size // 16

    @property
    def position(self) -> int:
        """Its number within its half."""
        return self.number % (16 // self.size)

    def within(self, vector: MemoryOperand) -> MemoryOperand:
        return vector.part(self.number * self.size, self.size)


def _elements(count: int, size: int) -> list[_Element]:
    return [_Element(number, size) for number in range(count)]


def _extract(target: Register, place: str, element: _Element) -> str:
    """Copy an element from the place of its half to a general register."""
    target = target.resized(max(4, element.size))
    if is_register(place):
        return f"pextr{_SUFFIXES[element.size]} {target}, {place}, {element.position}"
    at = displaced(place, element.position * element.size)
    return f"movzx {target}, byte {at}" if element.size == 1 else f"mov {target}, {at}"


def _insert(place: str, element: _Element, source: Register) -> str:
    source = source.resized(element.size)
    if is_register(place):
        return f"pinsr{_SUFFIXES[element.size]} {place}, {source}, {element.position}"
    return f"mov {displaced(place, element.position * element.size)}, {source}"


def _read(target: Register, halves: Halves, vector: Operand, element: _Element) -> str:
    return _extract(target, halves.place(vector, element.half), element)


def _write(halves: Halves, vector: Register, element: _Element, source: Register) -> str:
    return _insert(halves.place(vector, element.half), element, source)


def _shift_each(halves: Halves, target: Register, source: Register, counts: Operand) -> None:
    """`shlx` and its like take the count modulo the size, which the vector shifts do not. So an
    arithmetic shift's count is limited first, and a logical shift's result is cleared after."""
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
            for element in _elements(16 // size, size):
                halves.emit(_extract(value, halves.place(source, half), element))
                halves.emit(_extract(count, limited, element))
                halves.emit(f"{mnemonic} {value}, {value}, {count}")
                halves.emit(_insert(result, element, value))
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
    """Fill the target with elements of the table. Each index, after `and` with `mask`, is an offset
    in dwords. If that cannot reach the table's upper half, each half of the target looks only in
    the same half of the table."""
    result = halves.temporary()
    for half, place in enumerate(table):
        halves.move(f"[{_TABLE + 16 * half}]", place)
    with halves.code.borrow("general") as (name,):
        for half, place in enumerate(indices):
            start = _TABLE + (16 * half if mask < 4 else 0)
            halves.move(result, place)
            halves.emit(f"pand {result}, {_repeated(mask, size)}")
            for element in _elements(16 // size, size):
                halves.emit(_extract(register(name), result, element))
                found = f"[{name} * 4 + {start}]"
                halves.emit(f"pinsr{_SUFFIXES[size]} {result}, {found}, {element.position}")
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


class _MaskedAccess:
    """Reaches single elements in memory. For an element that the mask leaves out, it reaches
    private memory instead, so nothing can fault. That is quicker in Unicorn than a jump."""

    def __init__(self, halves: Halves, mask: Register, names: list[str]) -> None:
        self._halves, self._mask = halves, mask
        self.value, self.pointer, self._unselected = map(register, names)
        halves.emit(f"mov {self._unselected}, {_UNSELECTED}")

    def select(self, element: _Element, operand: MemoryOperand) -> str:
        """The place of the element, which is at `operand` if it is selected. The sign flag then
        says whether it is. The operand may use `value` as its index."""
        self._halves.code.load_address(self.pointer.name, operand)
        value = self.value.resized(element.size)
        self._halves.emit(f"""
            {_read(value, self._halves, self._mask, element)}
            test {value}, {value}
            cmovns {self.pointer}, {self._unselected}""")
        return f"[{self.pointer}]"


@contextmanager
def _masked_access(halves: Halves, mask: Register) -> Iterator[_MaskedAccess]:
    with halves.code.borrow("flags", "general", "general", "general") as (_, *names):
        yield _MaskedAccess(halves, mask, names)


def _move_masked(halves: Halves, target: Operand, mask: Register, source: Operand) -> None:
    """An element that the mask leaves out is not touched, so it cannot fault."""
    size = 4 if halves.mnemonic.endswith(("ps", "vd")) else 8
    elements = _elements(mask.size // size, size)
    if isinstance(target, MemoryOperand):
        _store_masked(halves, target, mask, source, elements)
    else:
        assert isinstance(target, Register) and isinstance(source, MemoryOperand)
        _load_masked(halves, target, mask, source, elements)


def _load_masked(
    halves: Halves,
    target: Register,
    mask: Register,
    source: MemoryOperand,
    elements: list[_Element],
) -> None:
    results = halves.temporaries(len(halves_of(mask)))
    halves.emit(f"mov qword [{_UNSELECTED}], 0")
    with _masked_access(halves, mask) as access:
        for element in elements:
            value = access.value.resized(element.size)
            place = access.select(element, element.within(source))
            halves.emit(f"mov {value}, {place}\n{_insert(results[element.half], element, value)}")
    halves.assign(target, *results)


def _store_masked(
    halves: Halves, target: MemoryOperand, mask: Register, source: Operand, elements: list[_Element]
) -> None:
    with _masked_access(halves, mask) as access:
        value = access.value.resized(elements[0].size)
        for element in elements:  # Any fault comes before the first change.
            place = access.select(element, element.within(target))
            halves.emit(f"mov {value}, {place}\nmov {place}, {value}")
        for element in elements:
            place = access.select(element, element.within(target))
            halves.emit(f"{_read(value, halves, source, element)}\nmov {place}, {value}")


def _gather(halves: Halves, target: Register, source: MemoryOperand, mask: Register) -> None:
    """As on a real CPU, a fault leaves the earlier elements done and their mask clear."""
    indices, size = source.scaled, source.size
    assert indices is not None
    index_size = 4 if halves.instruction.raw.is_vsib32 else 8
    count = min(target.size // size, indices.size // index_size)
    with _masked_access(halves, mask) as access:
        index, old = access.value, access.pointer.resized(size)
        value = access.value.resized(size)
        operand = source._replace(scaled=index.resized(source.base.size if source.base else 8))
        for element in _elements(count, size):
            halves.emit(_read(index, halves, indices, _Element(element.number, index_size)))
            if index_size == 4:
                halves.emit(f"movsxd {index}, {index.resized(4)}")
            halves.emit(f"""
                mov {value}, {access.select(element, operand)}
                {_read(old, halves, target, element)}
                cmovns {value}, {old}
                {_write(halves, target, element, value)}
                mov {value}, 0
                {_write(halves, mask, element, value)}""")
    for vector in (target, mask):
        if count * size == 8:
            halves.emit(f"movq {vector}, {vector}")
        if vector.size == 16:
            halves.zero_upper(vector.number)


WRITERS: dict[str, Callable[..., None]] = {
    "psllvd psllvq psrlvd psrlvq psravd": _shift_each,
    "permd permps": _permute_dwords,
    "permilps permilpd": _permute_in_halves,
    "maskmovps maskmovpd pmaskmovd pmaskmovq": _move_masked,
    "pgatherdd pgatherdq pgatherqd pgatherqq gatherdps gatherdpd gatherqps gatherqpd": _gather,
}
