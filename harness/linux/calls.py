"""How a system call's handler is written and registered.

A handler is a function named `sys_` and the call's name, with the decorator `@syscall`. It gets
the kernel and the raw 64-bit arguments. It returns the call's result, or raises `Errno`.

A handler that may block is a generator. It yields a `Wait` when it cannot go on, and tries again
each time the kernel resumes it.
"""

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

UNSIGNED_INT_MAX = 0xFFFF_FFFF


class Wait(NamedTuple):
    """What a blocked call is waiting for. Any signal ends the wait too."""

    deadline: int | None = None  # on the kernel's clock, in nanoseconds
    reading: bool = False  # whether it waits for standard input
    writing: int | None = None  # the standard stream in which it waits for room
    restartable: bool = False  # whether SA_RESTART repeats the call after a signal handler


class Interrupted(Exception):
    """Thrown into a blocked call when a signal handler is about to run. Uncaught, it is EINTR."""


Blocking = Generator[Wait, None, int]
Handler = Callable[..., int | Blocking]
AnyHandler = TypeVar("AnyHandler", bound=Handler)
#: A handler, and how many of the guest's arguments it takes.
Entry = tuple[Handler, int]

#: The handlers that have been imported so far, by the name of their system call.
HANDLERS: dict[str, Entry] = {}


def entry_for(handler: Handler) -> Entry:
    return handler, handler.__code__.co_argcount - 1  # The first parameter is the kernel.


def syscall(handler: AnyHandler) -> AnyHandler:
    """Register a handler for the system call that it is named after."""
    HANDLERS[handler.__name__.removeprefix("sys_")] = entry_for(handler)
    return handler


def syscall_for(*names: str) -> Callable[[AnyHandler], AnyHandler]:
    """Register one handler for all of these system calls."""

    def register(handler: AnyHandler) -> AnyHandler:
        HANDLERS.update(dict.fromkeys(names, entry_for(handler)))
        return handler

    return register


def unsigned_int(argument: int) -> int:
    """An argument as a C `unsigned int`. Linux ignores the upper half of its register."""
    return argument & UNSIGNED_INT_MAX


def signed_int(argument: int) -> int:
    """An argument as a C `int`."""
    value = argument & UNSIGNED_INT_MAX
    return value - (1 << 32) if value >= 1 << 31 else value
