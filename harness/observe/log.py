"""A log of every instruction, which the copies write and Python reads at each stop.

An instruction's record holds all that it changed, before and after, so it can be read alone.
The log grows downwards, as a stack does: `push` is the cheapest way to store a word and move on.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine import private
from harness.machine.cpu import Machine
from harness.machine.instruction import TRAP, Instruction, MemoryAccess
from harness.machine.operands import SIZE_WORDS, VECTOR, X87, Register
from harness.machine.registers import NAMES, RFLAGS
from harness.machine.rewrite.instrument import Instrument
from harness.machine.rewrite.templates import NARROW, Templates
from harness.machine.rewrite.watch import note_addresses, noted_address

if TYPE_CHECKING:
    from harness.machine.rewrite.code import Code

BATCH = 4000  # instructions between two readings
_LONGEST_RECORD = 2048
_TOP = private.scratch(8)
_VALUE_SIZES = (1, 2, 4, 8, 10, 16, 32)  # A larger access is logged without its value.
#: These use only some of their operand's bytes, or bytes beside it.
_PARTIAL = ("maskmov", "vmaskmov", "vpmaskmov", "vgather", "vpgather", "clflush", "clwb")
_BIT_TESTS = ("bt", "btc", "btr", "bts")
EMPTY_X87 = b"\xff" * 16  # stands for the value of st0 when that is empty


class Layout(NamedTuple):
    """What a record holds.

    `fields` names its values: `rsp` before the instruction, `old_rax` and `new_rax` for each of
    `registers`, `vector`, and `address0` and `value0` for each of `accesses`. A value of more than
    8 bytes is given as bytes.
    """

    instruction: Instruction
    registers: tuple[str, ...]
    vector: str  # the SSE, AVX or x87 register that it may have changed, or ""
    accesses: tuple[tuple[bool, int], ...]  # whether it writes, and its size
    fields: tuple[str, ...] = ()
    is_resumption: bool = False  # It is no instruction, but `new_rax` and so on as a block begins.


class _Field(NamedTuple):
    """One value in a record."""

    name: str
    words: int
    push: str  # code, with SPARE for a borrowed register


_NUMBER = _Field("number", 1, f"push {NARROW[0]}")


class _Format(NamedTuple):
    """How one instruction's records are written and read."""

    layout: Layout
    size: int
    unpack: Callable[[bytes, int], tuple[Any, ...]]
    early: tuple[_Field, ...]  # pushed before the instruction
    late: tuple[_Field, ...]


class Log(Instrument):
    """Writes the log. Blocks for which `is_hidden` is true are left out."""

    slice = BATCH

    def __init__(self, machine: Machine, is_hidden: Callable[[int], bool] | None) -> None:
        self._machine, self._is_hidden = machine, is_hidden
        self._area = machine.allocate(BATCH * _LONGEST_RECORD, key="log")
        self._end = self._area.address + len(self._area.data)
        self._top = machine.private(_TOP, 8).cast("Q")
        self._top[0] = self._end
        self._formats: list[_Format] = []
        self._templates = Templates()
        self._numbers: dict[tuple[int, bytes, bool], int] = {}

    def wants(self, instructions: tuple[Instruction, ...]) -> bool:
        return not (self._is_hidden and self._is_hidden(instructions[0].address))

    # Reading

    def take_records(self) -> bytes:
        """The records since this was last called."""
        start, self._top[0] = self._top[0], self._end
        return bytes(self._area.data[start - self._area.address :])

    def unfinished(self) -> Instruction:
        """The instruction that was last begun. Ask before `take_records`."""
        offset = self._top[0] - self._area.address - 8
        number: int = struct.unpack_from("<Q", self._area.data, offset)[0]
        return self._formats[number].layout.instruction

    def records(self, data: bytes) -> Iterator[tuple[Layout, tuple[Any, ...]]]:
        words, formats, at = memoryview(data).cast("Q"), self._formats, len(data)
        while at:
            layout, size, unpack, _, _ = formats[words[(at >> 3) - 1]]
            at -= size
            yield layout, unpack(data, at)

    def convert(
        self, data: bytes, functions: list[Any], make: Callable[[Layout], Callable[..., str]]
    ) -> list[str]:
        """Each record's values, put through the function that `make` gives for its layout. The
        caller keeps `functions`, which is empty at first."""
        for each in self._formats[len(functions) :]:
            functions.append((each.size, each.unpack, make(each.layout)))
        words, at, results = memoryview(data).cast("Q"), len(data), []
        while at:
            size, unpack, function = functions[words[(at >> 3) - 1]]
            at -= size
            results.append(function(*unpack(data, at)))
        return results

    # Writing

    def _number(self, instruction: Instruction, is_resumption: bool = False) -> int:
        """The index of an instruction's format, with which each of its records begins."""
        key = instruction.address, instruction.code, is_resumption
        if key not in self._numbers:
            self._numbers[key] = len(self._formats)
            make = _resumption_format if is_resumption else _instruction_format
            self._formats.append(make(instruction))
        return self._numbers[key]

    def enter(self, code: Code) -> None:
        if self._is_hidden:  # Hidden code may have run since the last record.
            number = self._number(code.instructions[0], is_resumption=True)
            fields = self._formats[number].early
            self._templates.paste(code, _push_last_fields, fields, 0, narrow=[number])

    def before(self, code: Code, instruction: Instruction) -> None:
        if instruction.flow != TRAP:
            note_addresses(code, instruction, _logged_accesses(instruction))
        number = self._number(instruction)
        self._templates.paste(code, _push_fields, self._formats[number].early, narrow=[number])

    def after(self, code: Code, instruction: Instruction) -> None:
        form = self._formats[self._number(instruction)]
        early_bytes = sum(8 * field.words for field in form.early)
        self._templates.paste(code, _push_last_fields, form.late, early_bytes)
        if form.layout.vector == "st0":
            code.python(self._note_st0)

    def branch(self, code: Code, instruction: Instruction, taken: bool) -> None:
        self.after(code, instruction)

    def _note_st0(self, machine: Machine, _instruction: Instruction) -> None:
        floating, offset = machine.floating, self._top[0] - self._area.address
        is_empty = floating.is_empty(floating.top)
        value = EMPTY_X87 if is_empty else floating.st(0).to_bytes(16, "little")
        self._area.data[offset : offset + 16] = value


def _push_fields(code: Code, fields: Sequence[_Field], skip: int = 0, end: str = "") -> None:
    """Write these fields of a record, after the `skip` bytes of it that are written already."""
    text = "\n".join(field.push for field in fields)
    with code.borrow("rsp", *(["r15"] if "SPARE" in text else [])):
        for loan in code.loans:  # The program's values of those that are on loan are in memory.
            text = re.sub(rf"push {loan.register}\b", f"push qword [{loan.slot}]", text)
        code.emit(f"mov rsp, [{_TOP}]\nlea rsp, [rsp - {skip}]")
        code.emit(text.replace("SPARE", "r15"))
        code.emit(end)


def _push_last_fields(code: Code, fields: Sequence[_Field], skip: int) -> None:
    """The same, and the record then counts as written."""
    _push_fields(code, fields, skip, end=f"mov [{_TOP}], rsp")


def _push_register(name: str) -> str:
    return "pushfq" if name == "rflags" else f"push {name}"


def _push_value(key: str, size: int, noted: int) -> _Field:
    if size not in _VALUE_SIZES:
        return _Field(key, 1, "push 0")
    lines = [f"mov SPARE, [{noted}]"]
    if size == 4:
        lines += ["movsxd SPARE, dword [SPARE]", "push SPARE", "mov dword [rsp + 4], 0"]
    elif size < 4:
        lines += [f"movzx SPARE, {SIZE_WORDS[size]} [SPARE]", "push SPARE"]
    elif size == 10:
        lines += ["push 0", "push qword [SPARE]", "movzx SPARE, word [SPARE + 8]"]
        lines += ["mov [rsp + 8], SPARE"]
    else:
        lines += [f"push qword [SPARE + {offset}]" for offset in range(size - 8, -8, -8)]
    return _Field(key, (size + 7) // 8, "\n".join(lines))


def _push_vector(vector: str) -> _Field:
    if vector == "st0":  # Python fills it in.
        return _Field("vector", 2, "lea rsp, [rsp - 16]")
    number = int(vector[3:])
    low = f"lea rsp, [rsp - 16]\nmovdqu [rsp], xmm{number}"
    if vector[0] == "x":
        return _Field("vector", 2, low)
    upper = private.UPPER_HALVES + 16 * number
    return _Field("vector", 4, f"push qword [{upper + 8}]\npush qword [{upper}]\n{low}")


def _logged_accesses(instruction: Instruction) -> list[MemoryAccess]:
    mnemonic = instruction.mnemonic
    by_register = mnemonic in _BIT_TESTS and isinstance(instruction.operands[1], Register)
    if by_register or mnemonic.startswith(_PARTIAL):
        return []
    return [access for access in instruction.accesses if access.reads or access.writes]


def _vector_written(instruction: Instruction) -> str:
    if instruction.mnemonic.startswith("f"):
        return "st0"
    first = instruction.operands[0] if instruction.operands else None
    if not isinstance(first, Register) or first.kind not in (VECTOR, X87):
        return ""
    is_avx512 = first.number > 15 or first.size > 32  # The CPU will refuse the instruction.
    return "" if is_avx512 else first.name


def _instruction_format(instruction: Instruction) -> _Format:
    early = [_NUMBER, _Field("rsp", 1, _push_register("rsp"))]
    if instruction.flow == TRAP:  # Only the kernel knows what comes of it.
        return _format(Layout(instruction, (), "", ()), early, [])
    names = [NAMES[index] for index in sorted(instruction.written)]
    if instruction.flags_written:
        names.append("rflags")
    early += [_Field(f"old_{name}", 1, _push_register(name)) for name in names]
    late = [_Field(f"new_{name}", 1, _push_register(name)) for name in names]
    accesses: list[tuple[bool, int]] = []
    for access in _logged_accesses(instruction):
        noted, size = noted_address(instruction, access), access.operand.size
        is_both = access.reads and access.writes
        for writes in (False, True) if is_both else (access.writes,):
            late.append(_Field(f"address{len(accesses)}", 1, f"push qword [{noted}]"))
            # Memory is read afterwards if that gives the same, so that only the instruction faults.
            fields = early if access.writes and not writes else late
            fields.append(_push_value(f"value{len(accesses)}", size, noted))
            accesses.append((writes, size))
    if vector := _vector_written(instruction):
        late.append(_push_vector(vector))
    return _format(Layout(instruction, tuple(names), vector, tuple(accesses)), early, late)


def _resumption_format(instruction: Instruction) -> _Format:
    names = NAMES[: RFLAGS + 1]
    fields = [_Field(f"new_{name}", 1, _push_register(name)) for name in names]
    layout = Layout(instruction, names, "", (), is_resumption=True)
    return _format(layout, [_NUMBER, *fields], [])


def _format(layout: Layout, early: list[_Field], late: list[_Field]) -> _Format:
    fields, shape = _shape((*early, *late))
    layout = layout._replace(fields=fields)
    return _Format(layout, shape.size, shape.unpack_from, tuple(early), tuple(late))


@cache
def _shape(pushed: tuple[_Field, ...]) -> tuple[tuple[str, ...], struct.Struct]:
    """The names of these fields as they lie in memory, and how to read them."""
    in_memory = pushed[::-1]
    codes = ("Q" if field.words == 1 else f"{8 * field.words}s" for field in in_memory)
    return tuple(field.name for field in in_memory), struct.Struct("<" + "".join(codes))
