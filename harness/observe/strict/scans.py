"""The checks on where `scanf` and its family store: before the call, and for strings after it."""

from __future__ import annotations

import struct

from harness import errors
from harness.binary.elf import WRITE
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, Instruction, decode
from harness.machine.registers import NAMES, RAX, signed
from harness.machine.rewrite.code import Code
from harness.observe.strict import routines, spares, terminators
from harness.observe.strict.accesses import Accesses, count_of_bytes
from harness.observe.strict.context import Context, Finding
from harness.observe.strict.library import Library

_CALL_SIZES = (5, 6)  # of a direct call, and of one through the GOT
_SCANNED = struct.Struct("<QQ")  # one entry of the cells `scanned`
_MOST_SCANNED = len(SYSTEM_V.arguments) - 1
_WIDTH = "A width limits what is stored: `%15s` needs 16 bytes."


class Scans:
    """Only the destinations that are passed in registers are checked."""

    def __init__(self, context: Context, library: Library, accesses: Accesses) -> None:
        self._context, self._library, self._accesses = context, library, accesses
        self._cells, self._machine = context.cells, context.machine

    def bad_destination(self, name: str, stores: tuple[routines.Store, ...]) -> Finding | None:
        for number, (conversion, size, _) in _with_registers(name, stores):
            address = self._machine.registers[number]
            if self._machine.memory.reach(address, size, WRITE) < size:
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

    # A string's length is known only after the call.

    def note_strings(self, name: str, stores: tuple[routines.Store, ...]) -> None:
        """Before a call: have its strings checked when it returns."""
        entries, result = b"", 0
        for number, store in _with_registers(name, stores):
            if not store.conversion.endswith("n"):  # The result does not count `%n`.
                result += 1
            if store.is_string:
                entries += _SCANNED.pack(self._machine.registers[number], result)
        self._cells.write(self._cells.scanned, entries.ljust(_MOST_SCANNED * _SCANNED.size, b"\0"))
        self._cells.set_flag(self._cells.is_scanning, True)

    def write_return_check(self, code: Code, start: int) -> None:
        """At the start of a block of the user's assembly, to which such a call may return."""
        for size in _CALL_SIZES:
            call = decode(self._machine.memory, start - size)
            if call is None or call.flow != CALL or call.end != start:
                continue
            if (name := self._library.callee(call)) in routines.SCANS:
                (flag,) = spares.borrow(code, 1)
                code.emit(f"movzx {flag.dword}, byte [{self._cells.is_scanning}]")
                judge = self._context.handler(self._judge_strings, name, call.address)
                code.python_unless_zero(flag.qword, judge)
                return

    def _judge_strings(self, name: str, site: int, machine: Machine, _next: Instruction) -> None:
        self._cells.set_flag(self._cells.is_scanning, False)
        entries = self._cells.read(self._cells.scanned, _MOST_SCANNED * _SCANNED.size)
        for address, least_result in _SCANNED.iter_unpack(entries):
            if not address or signed(machine.registers[RAX], 32) < least_result:
                return
            size = len(terminators.string_at(machine.memory, address)) + 1
            if terminators.fits(self._context.image, address, size):
                continue
            if finding := self._accesses.library_write(f"let {name} store", address, size):
                self._context.report_finding(finding._replace(advice=_WIDTH), site)
                return


def _with_registers(
    name: str, stores: tuple[routines.Store, ...]
) -> list[tuple[int, routines.Store]]:
    registers = SYSTEM_V.arguments[routines.FORMAT_POSITIONS[name] + 1 :]
    return list(zip(registers, stores, strict=False))
