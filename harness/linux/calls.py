"""How a system call is written.

A handler is a function named after its call, with `@syscall`. It gets the kernel and the raw
64-bit arguments, and returns the result or raises `Errno`. One that may block is a generator: it
yields a `Wait`, and looks again when it is resumed.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar


class Wait(NamedTuple):
    deadline: int | None = None
    reading: bool = False  # standard input
    writing: int | None = None  # a standard stream
    restartable: bool = False  # under SA_RESTART


class Interrupted(Exception):
    """Thrown into a blocked call when a handler is about to run. Uncaught, it gives EINTR."""


Blocking = Generator[Wait, None, int]
Handler = Callable[..., int | Blocking]
AnyHandler = TypeVar("AnyHandler", bound=Handler)

HANDLERS: dict[str, tuple[Handler, int]] = {}  # with the number of its arguments


def syscall(handler: AnyHandler) -> AnyHandler:
    return also()(handler)


def also(*names: str) -> Callable[[AnyHandler], AnyHandler]:
    """In place of `@syscall`, for a handler that serves these calls too."""

    def register(handler: AnyHandler) -> AnyHandler:
        for name in (handler.__name__.removeprefix("sys_"), *names):
            HANDLERS[name] = handler, handler.__code__.co_argcount - 1
        return handler

    return register
