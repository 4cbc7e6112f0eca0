"""Finds a system call's handler. Importing a family's module registers its handlers."""

from importlib import import_module

from harness.linux.calls import HANDLERS, Handler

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
        import_module(f"{__package__}.{family}")
    return HANDLERS.get(name)
