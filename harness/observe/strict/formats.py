"""The checks on calls to `printf`, `scanf` and their families, which need the format to be read."""

from __future__ import annotations

from harness import errors
from harness.binary.elf import WRITE
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction
from harness.machine.registers import NAMES
from harness.machine.rewrite.code import Code
from harness.observe.strict import routines, spares
from harness.observe.strict.accesses import Accesses, count_of_bytes
from harness.observe.strict.cells import STALE_XMM0
from harness.observe.strict.context import Context, Finding
from harness.observe.strict.library import Library
from harness.observe.strict.stale import Stale

LONGEST_FORMAT = 1 << 16


class Formats:
    """Python judges a call only once for each place, format, al, set of stale marks, and for
    `scanf`, pair of first destinations. The added code looks for a hash of those."""

    def __init__(
        self, context: Context, library: Library, stale: Stale, accesses: Accesses
    ) -> None:
        self._context, self._library = context, library
        self._stale, self._accesses = stale, accesses

    def write_check(self, code: Code, call: Instruction) -> None:
        """Before any instruction of the user's assembly."""
        name = self._library.callee(call)
        if name is None or name not in routines.FORMAT_POSITIONS:
            return
        cells, position = self._context.cells, routines.FORMAT_POSITIONS[name]
        hashed = SYSTEM_V.arguments[position : position + (3 if name in routines.SCANS else 1)]
        spares.release(code)  # The arguments must be in their registers.
        with code.borrow("flags", "rcx", "r10"):
            code.emit(f"mov r10, {call.address}")
            for number in hashed:
                code.emit(f"rol r10, 3\nadd r10, {NAMES[number]}")
            code.emit(f"""
                movzx   ecx, al
                imul    ecx, ecx, 257
                add     r10, rcx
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
            code.python(self._context.handler(self._judge, name))
            code.emit(".fine:")

    def _judge(self, name: str, machine: Machine, call: Instruction) -> None:
        cells = self._context.cells
        address = machine.registers[SYSTEM_V.arguments[routines.FORMAT_POSITIONS[name]]]
        form = machine.memory.peek(address, LONGEST_FORMAT).partition(b"\0")[0]
        needs = routines.needs_of(name, form)
        floats = min(needs.floats, SYSTEM_V.vector_arguments)
        passed = [*SYSTEM_V.arguments[: needs.integers], *range(STALE_XMM0, STALE_XMM0 + floats)]
        stale = next(filter(self._stale.is_stale, passed), None)
        if stale is not None:
            self._stale.report(stale, machine, call)
            return
        finding = (
            self._unterminated(name, address, len(form))
            or _wrong_al(name, machine.get("al"), floats)
            or self._bad_destination(name, needs.stores, machine)
        )
        if finding:
            self._context.report_finding(finding, call.address)
        else:
            cells.approve(cells[cells.first], cells[cells.second])

    def _unterminated(self, name: str, address: int, length: int) -> Finding | None:
        variable = self._context.image.symbols.around(address)
        if variable is None or not self._accesses.spill("reads", address, length + 1):
            return None
        what = (
            f"gives {name} a format that has no zero byte before the end of {variable.name}: "
            "end the string with `, 0`"
        )
        return Finding(errors.VariableOverrun, what)

    def _bad_destination(
        self, name: str, stores: tuple[routines.Store, ...], machine: Machine
    ) -> Finding | None:
        """For those of `scanf` that are passed in registers."""
        registers = SYSTEM_V.arguments[routines.FORMAT_POSITIONS[name] + 1 :]
        for number, (conversion, size) in zip(registers, stores, strict=False):
            address = machine.registers[number]
            if machine.memory.reach(address, size, WRITE) < size:
                what = (
                    f"asks {name} to store {count_of_bytes(size)} for {conversion} at "
                    f"{NAMES[number]} = {address:#x}, which is not writable memory. "
                    "The address of a variable is its label, without brackets"
                )
                return Finding(errors.BadLibraryCall, what)
            verb = f"asks {name}, with {conversion}, to store"
            if finding := self._accesses.library_write(verb, address, size):
                return finding
        return None


def _wrong_al(name: str, al: int, floats: int) -> Finding | None:
    if floats <= al <= SYSTEM_V.vector_arguments:
        return None
    remedy = f"mov eax, {floats}" if floats else "xor eax, eax"
    what = (
        f"calls {name} with al = {al}, but al must say how many xmm registers hold arguments. "
        f"For this format that is {floats}, so put `{remedy}` before the call"
    )
    return Finding(errors.BadLibraryCall, what)
