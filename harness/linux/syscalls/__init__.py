"""The handlers of the system calls, in a module for each family."""

from functools import lru_cache

from harness.linux.calls import Entry
from harness.linux.numbers import LEGACY_SYSCALLS, SYSCALLS, Errno
from harness.linux.syscalls.families import find as find


def _unsupported(name: str) -> Entry:
    def refuse(_kernel: object) -> int:
        raise Errno("ENOSYS", f"system call {name} is not supported (ENOSYS)")

    return refuse, 0


@lru_cache(maxsize=1024)
def entry(number: int) -> Entry:
    """The handler for a call made with the `syscall` instruction."""
    name = SYSCALLS.get(number) or f"number {number}"
    return find(name) or _unsupported(name)


def legacy_entry(number: int) -> Entry:
    """The handler for a call made with `int 0x80`."""
    from harness.linux.syscalls import legacy

    name = LEGACY_SYSCALLS.get(number) or f"number {number}"
    return legacy.find(name) or _unsupported(f"{name} through int 0x80")
