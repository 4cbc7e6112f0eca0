"""Strict mode's checks on system calls, whose failures a small program seldom looks at."""

from __future__ import annotations

from harness import errors
from harness.linux.numbers import ERROR_NAMES, LEGACY_SYSCALLS
from harness.observe.strace import Request
from harness.observe.strict.accesses import Accesses, count_of_bytes
from harness.observe.strict.context import Author, Context

_FIRST_CALLS = ("read", "write", "open")  # those whose 32-bit numbers old tutorials teach
#: For glibc and musl: the name of stdout's FILE, and the offsets in it of the pointers to the
#: start and the end of the output that waits.
_STDOUT_LAYOUTS = {"_IO_2_1_stdout_": (32, 40), "__stdout_FILE": (56, 40)}


def note_lost_output(context: Context, call: Request) -> None:
    """Before a system call. It is no finding, since a program may mean to drop its output."""
    if call.name not in ("exit", "exit_group") or not context.image.uses_libc:
        return
    if context.author(call.address) is not Author.ASSEMBLY:
        return
    symbols, memory = context.image.symbols, context.machine.memory
    for name, offsets in _STDOUT_LAYOUTS.items():
        if symbols.is_unique_label(name):
            start, end = (memory.word(symbols[name].address + offset) for offset in offsets)
            if end > start:
                context.run.process.console.note(
                    f"the exit system call at {context.image.place(call.address)} loses "
                    f"{count_of_bytes(end - start)} that the C library has not yet printed. "
                    "Return from main, or `call exit`"
                )


def check(context: Context, accesses: Accesses, call: Request, result: int) -> None:
    """Judge a system call that has just returned."""
    is_refused = ERROR_NAMES.get(-result) == "EFAULT"
    takes_input = call.name == "read" and result > 0
    if not (is_refused or takes_input) or context.author(call.address) is not Author.ASSEMBLY:
        return
    if is_refused:
        context.report(errors.BadPointer, call.address, _refusal(call))
    elif finding := accesses.spill("takes in", call.values[1], result):
        context.report_finding(finding, call.address)


def _refusal(call: Request) -> str:
    what = f"gives {call.name} a bad pointer, so that it fails with EFAULT"
    if call.legacy:
        return f"{what}. `int 0x80` takes only 32 bits of each, too few to reach the stack"
    if (meant := LEGACY_SYSCALLS.get(call.number)) in _FIRST_CALLS:
        return f"{what}. {call.number} is {meant} only for `int 0x80`"
    return f"{what}. The address of a variable is its label, without brackets"
