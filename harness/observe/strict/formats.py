"""The checks on calls to `printf`, `scanf`, `puts` and their families, which read a string."""

from __future__ import annotations

import struct

from harness import errors
from harness.binary.symbols import Symbol
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, Instruction
from harness.machine.registers import NAMES, RDI, RSP
from harness.machine.rewrite.code import Code
from harness.observe.strict import routines, spares, terminators
from harness.observe.strict.cells import STALE_XMM0
from harness.observe.strict.context import Context, Finding
from harness.observe.strict.library import Library
from harness.observe.strict.scans import Scans
from harness.observe.strict.stale import Stale

#: The magnitudes of a single that are taken for one. As doubles, the same bits are below 1e-314.
_LEAST_SINGLE, _GREATEST_SINGLE = 1e-9, 1e12


class Formats:
    """Python judges a call only once for each place, set of stale marks, and `_inputs`. The added
    code looks for a hash of those."""

    def __init__(self, context: Context, library: Library, stale: Stale, scans: Scans) -> None:
        self._context, self._cells, self._image = context, context.cells, context.image
        self._library, self._stale, self._scans = library, stale, scans

    def _inputs(self, name: str) -> list[str]:
        """Instructions that each put in rcx a value on which the verdict depends. For a string that
        is printed, that is the tag of its variable, since its address may differ at every call."""
        if name in routines.PUTS:
            return [f"mov ecx, [{self._cells.tag(RDI)}]"]
        form, *rest = SYSTEM_V.arguments[routines.FORMAT_POSITIONS[name] :]
        if name in routines.SCANS:
            first, second = rest[:2]  # The second may be rcx itself, so it is taken first.
            loads = [f"mov rcx, {NAMES[number]}" for number in (second, first, RSP)]
        else:
            loads = [f"mov ecx, [{self._cells.tag(number)}]" for number in rest]
        return [*loads, f"mov rcx, {NAMES[form]}", "movzx ecx, al"]

    def write_check(self, code: Code, call: Instruction) -> None:
        """Before any instruction of the user's assembly."""
        name, cells = self._library.callee(call), self._cells
        if name is None or not (name in routines.FORMAT_POSITIONS or name in routines.PUTS):
            return
        spares.release(code)  # The arguments must be in their registers.
        with code.borrow("flags", "rcx", "r10"):
            code.emit(f"mov r10, {call.address}")
            for load in self._inputs(name):
                code.emit(f"{load}\nimul r10, r10, 263\nadd r10, rcx")
            code.emit(f"""
                mov     [{cells.second}], r10       ; Its low bits choose the place in the table.
                imul    r10, r10, 0x2545f491
                add     r10, [{cells.stale}]
                rol     r10, 1
                add     r10, [{cells.stale + 8}]
                rol     r10, 1
                add     r10, [{cells.stale + STALE_XMM0}]
                mov     [{cells.first}], r10
                movzx   ecx, word [{cells.second}]
                cmp     r10, [{cells.approved} + rcx*8]
                je      .fine
            """)
            judge = self._judge_puts if name in routines.PUTS else self._judge_format
            code.python(self._context.handler(judge, name))
            code.emit(".fine:")

    def _approve(self) -> None:
        self._cells.approve(self._cells[self._cells.first], self._cells[self._cells.second])

    def _judge_puts(self, name: str, machine: Machine, call: Instruction) -> None:
        if finding := self._unterminated(f"{name} a string", machine.registers[RDI]):
            self._context.report_finding(finding, call.address)
        else:
            self._approve()

    def _judge_format(self, name: str, machine: Machine, call: Instruction) -> None:
        address = machine.registers[SYSTEM_V.arguments[routines.FORMAT_POSITIONS[name]]]
        needs = routines.needs_of(name, terminators.string_at(machine.memory, address))
        floats = min(needs.floats, SYSTEM_V.vector_arguments)
        passed = [*SYSTEM_V.arguments[: needs.integers], *range(STALE_XMM0, STALE_XMM0 + floats)]
        stale = next(filter(self._stale.is_stale, passed), None)
        if stale is not None:
            self._stale.report(stale, machine, call)
            return
        finding = (
            self._unterminated(f"{name} a format", address)
            or _wrong_al(name, machine.get("al"), floats)
            or self._scans.bad_destination(name, needs.stores)
            or self._bad_string(name, needs.strings, machine)
            or _single_for_double(name, needs.fixed_points, machine)
        )
        if finding:
            self._context.report_finding(finding, call.address)
        elif call.flow == CALL and any(store.is_string for store in needs.stores):
            self._scans.note_strings(name, needs.stores)
        else:
            self._approve()

    def _bad_string(
        self, name: str, positions: tuple[int, ...], machine: Machine
    ) -> Finding | None:
        for position, number in enumerate(SYSTEM_V.arguments):
            given, address = f"{name}, for %s, a string", machine.registers[number]
            if position in positions and (finding := self._unterminated(given, address)):
                return finding
        return None

    def _unterminated(self, given: str, address: int) -> Finding | None:
        """`given` is the routine and what the string is to it, such as "puts a string"."""
        variable = self._image.symbols.around(address)
        if variable is None or variable.code or variable.library:
            return None
        size = len(terminators.string_at(self._context.machine.memory, address)) + 1
        if terminators.fits(self._image, address, size):
            return None
        following, advice = self._image.symbols.around(variable.end), ""
        if following and not following.library:
            if self._is_filled_in(following):
                return None
            advice = (
                f"If it is meant to run on into {following.name}, "
                f"make that a local label: `.{following.name}`."
            )
        what = (
            f"gives {given} that has no zero byte before the end of {variable.name}: "
            "end the string with `, 0`"
        )
        return Finding(errors.VariableOverrun, what, advice)

    def _is_filled_in(self, variable: Symbol) -> bool:
        """Whether it is text that the program has changed, such as the digits after "Total: "."""
        size = terminators.text_size(self._image, variable)
        now = self._context.machine.memory.peek(variable.address, size)
        return now != terminators.initial_bytes(self._image, variable.address, size)


def _wrong_al(name: str, al: int, floats: int) -> Finding | None:
    if floats <= al <= SYSTEM_V.vector_arguments:
        return None
    remedy = f"mov eax, {floats}" if floats else "xor eax, eax"
    what = (
        f"calls {name} with al = {al}, but al must say how many xmm registers hold arguments. "
        f"For this format that is {floats}, so put `{remedy}` before the call"
    )
    return Finding(errors.BadLibraryCall, what)


def _single_for_double(name: str, positions: tuple[int, ...], machine: Machine) -> Finding | None:
    """A single with zeros above it is, as a double, a denormal that `%f` prints as 0."""
    for xmm in (f"xmm{number}" for number in positions if number < SYSTEM_V.vector_arguments):
        single, upper = struct.unpack_from("<fI", machine.get(xmm).to_bytes(16, "little"))
        if not upper and _LEAST_SINGLE <= abs(single) <= _GREATEST_SINGLE:
            what = (
                f"passes {name} the single-precision {single:g} in {xmm}, but %f takes a double. "
                f"Put `cvtss2sd {xmm}, {xmm}` before the call"
            )
            return Finding(errors.BadLibraryCall, what)
    return None
