"""Starting the C library before any routine is called, and flushing its streams after each call."""

from __future__ import annotations

from harness.binary.elf import Image
from harness.errors import LoadError
from harness.explain.endings import crash_report
from harness.linux.process import Process
from harness.machine.registers import RIP
from harness.running.observer import Stop
from harness.running.run import Limits, Run
from harness.testing.addresses import FLUSH, RETURN_PAGE

START_SECONDS = 30

# Machine code. NASM may not be installed when an executable is loaded.
_PUSH_RAX, _POP_RAX, _RET = b"\x50", b"\x58", b"\xc3"
_MOV_RAX_IMM64 = b"\x48\xb8"
_CALL_RAX = b"\xff\xd0"
_XOR_EDI_EDI = b"\x31\xff"
_MOV_RDI_FROM_RAX = b"\x48\x8b\x38"  # mov rdi, [rax]


def start(run: Run) -> None:
    """Run the library's start-up code and the constructors, up to the user's first instruction."""
    machine, entry = run.machine, run.image.user_entry

    def halt(_address: int) -> None:
        machine.halt()

    machine.add_probe(entry, halt)
    run.set_limits(Limits(computing=START_SECONDS))
    for stop in run.stops():
        if stop is Stop.HALT and machine.registers[RIP] == entry:
            run.dismiss()
            machine.remove_probe(entry, halt)
            return
    status = run.process.system.status
    if crash := crash_report(run):
        raise crash
    raise LoadError(f"{run.image.name} exited with status {status} before it reached `main`")


def install_flush(process: Process) -> bool:
    """Put a routine at FLUSH that writes out buffered output, and discards buffered input.

    In C it would be `fflush(NULL); __fpurge(stdin); clearerr(stdin);`. Returns False, and does
    nothing, if the program has no streams to flush.
    """
    image = process.image
    fflush = _library_address(image, "fflush")
    if fflush is None:
        return False
    code = _PUSH_RAX  # to align the stack
    code += _XOR_EDI_EDI + _call(fflush)
    stdin = _library_address(image, "stdin")
    for name in ("__fpurge", "clearerr"):
        if stdin and (routine := _library_address(image, name)):
            code += _load_rax(stdin) + _MOV_RDI_FROM_RAX + _call(routine)
    code += _POP_RAX + _RET
    assert FLUSH + len(code) < RETURN_PAGE + 1024
    process.machine.memory.store(FLUSH, code)
    return True


def _library_address(image: Image, name: str) -> int | None:
    """The address of one of the C library's symbols, if it has been linked in."""
    if not image.symbols.is_unique_label(name):
        return None
    address = image.symbols[name].address
    return address if image.symbols[name].library or name == "stdin" else None


def _load_rax(value: int) -> bytes:
    return _MOV_RAX_IMM64 + value.to_bytes(8, "little")


def _call(address: int) -> bytes:
    return _load_rax(address) + _CALL_RAX
