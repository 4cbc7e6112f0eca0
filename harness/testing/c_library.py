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
    raise crash_report(run) or LoadError(f"{run.image.name} exited with {status} before `main`")


def install_flush(process: Process) -> bool:
    """Put a routine at FLUSH that writes out what is buffered, and forgets what was read ahead.

    Returns whether the program has any streams to flush.
    """
    image, code = process.image, b""
    if (flush := _library_address(image, "fflush")) is None:
        return False
    code += b"\x31\xff" + _call(flush)  # xor edi, edi
    stdin = _library_address(image, "stdin")
    for name in ("__fpurge", "clearerr"):
        if stdin and (routine := _library_address(image, name)):
            code += _load_rax(stdin) + b"\x48\x8b\x38" + _call(routine)  # mov rdi, [rax]
    code = b"\x50" + code + b"\x58\xc3"  # push rax, to align the stack; pop rax; ret
    assert FLUSH + len(code) < RETURN_PAGE + 1024
    process.machine.memory.store(FLUSH, code)
    return True


def _library_address(image: Image, name: str) -> int | None:
    if not image.symbols.is_unique_label(name):
        return None
    address = image.symbols[name].address
    return address if image.symbols[name].library or name == "stdin" else None


def _load_rax(value: int) -> bytes:
    return b"\x48\xb8" + value.to_bytes(8, "little")


def _call(address: int) -> bytes:
    return _load_rax(address) + b"\xff\xd0"  # call rax
