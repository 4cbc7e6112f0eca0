"""The system calls, by family."""

from harness.linux.calls import HANDLERS, Handler
from harness.linux.numbers import LEGACY_SYSCALLS, SYSCALLS, Errno
from harness.linux.syscalls.families import find as find


def _unsupported(name: str) -> tuple[Handler, int]:
    def refuse(_kernel: object) -> int:
        raise Errno("ENOSYS", f"system call {name} is not supported (ENOSYS)")

    return refuse, 0


def entry(number: int) -> tuple[Handler, int]:
    """The handler for `syscall`, and how many arguments it takes."""
    name = SYSCALLS.get(number) or f"number {number}"
    return HANDLERS.get(name) or find(name) or _unsupported(name)


def legacy_entry(number: int) -> tuple[Handler, int]:
    """The same for `int 0x80`."""
    from harness.linux.syscalls import legacy

    name = LEGACY_SYSCALLS.get(number) or f"number {number}"
    return legacy.find(name) or _unsupported(f"{name} through int 0x80")
