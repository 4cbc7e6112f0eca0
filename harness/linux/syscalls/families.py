"""Finds a system call's handler. Importing a family's module registers its handlers."""

from importlib import import_module

from harness.linux.calls import HANDLERS, Entry

#: The most used come first, so a program that only writes and exits never loads the rest.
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
    "attributes",
)


def find(name: str) -> Entry | None:
    """Import the families one by one, until one has a handler for this call."""
    for family in FAMILIES:
        if name in HANDLERS:
            break
        import_module(f"{__package__}.{family}")
    return HANDLERS.get(name)
