"""The system calls, by family. Importing a family registers its handlers."""

from importlib import import_module

from harness.linux.calls import HANDLERS, Handler
from harness.linux.numbers import LEGACY_SYSCALLS, SYSCALLS, Errno

#: The commonest first: a program that only writes and exits never loads the rest.
FAMILIES = (
    "io",
    "process",
    "memory",
    "descriptors",
    "signals",
    "clocks",
    "waiting",
    "paths",
    "metadata",
)


def find(name: str) -> tuple[Handler, int] | None:
    for family in FAMILIES:
        if name in HANDLERS:
            break
        import_module(f"{__name__}.{family}")
    return HANDLERS.get(name)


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
