"""What `execve` does: map the program, and build the first stack."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE, Image, Segment
from harness.errors import LoadError, UsageError
from harness.linux.settings import Settings
from harness.machine.cpu import Machine
from harness.machine.memory import USER_END, Memory, OutOfMemory
from harness.machine.registers import RIP, RSP

STACK_SIZE = 8 << 20
STACK_TOP = USER_END
STACK_BOTTOM = STACK_TOP - STACK_SIZE
PROCESS_ID, USER_ID = 1000, 1000

AT_PHDR, AT_PHENT, AT_PHNUM, AT_PAGESZ, AT_BASE, AT_FLAGS, AT_ENTRY = range(3, 10)
AT_UID, AT_EUID, AT_GID, AT_EGID, AT_PLATFORM, AT_HWCAP, AT_CLKTCK = range(11, 18)
AT_SECURE, AT_RANDOM, AT_HWCAP2, AT_EXECFN = 23, 25, 26, 31
HWCAP = 0x078B_FBFD  # what CPUID leaf 1 gives in edx


class Task:
    """What a process may change about itself."""

    def __init__(self, image: Image) -> None:
        self.name = os.fsencode(os.path.basename(image.name))[:15]
        self.limits: dict[int, tuple[int, int]] = {}


def page_up(address: int) -> int:
    return address + PAGE - 1 & -PAGE


@contextmanager
def _within_memory(image: Image) -> Iterator[None]:
    try:
        yield
    except OutOfMemory as error:
        raise LoadError(f"cannot run {image.name}: {error}; see --memory") from None


def load(memory: Memory, image: Image) -> int:
    """Map the segments and the stack. Returns where the heap begins."""
    with _within_memory(image):
        for segment in image.segments:
            _load_segment(memory, image, segment, "program")
        access = READ | WRITE | (EXECUTE if image.executable_stack else 0)
        memory.map(STACK_BOTTOM, STACK_TOP, access, "stack")
    return page_up(max(segment.address + segment.size for segment in image.segments))


def _load_segment(memory: Memory, image: Image, segment: Segment, name: str) -> None:
    """Whole pages of the file are mapped, so what lies around a segment shows too."""
    start, lead = segment.address & -PAGE, segment.address % PAGE
    memory.map(start, page_up(segment.address + segment.size), segment.access, name)
    if segment.file_size and segment.access:
        end = segment.offset + segment.file_size
        if segment.size == segment.file_size:
            end = page_up(end)
        memory.store(start, image.data[segment.offset - lead : end])


def enter(machine: Machine, image: Image, settings: Settings, random: bytes) -> None:
    """Put the arguments, the environment and the auxiliary vector on the stack.

    A dynamic program begins in its loader. That is mapped only now, so that a replay gets it too.
    """
    loader = image.libraries[0] if image.libraries else None
    if loader:
        with _within_memory(image):
            for segment in loader.segments:
                _load_segment(machine.memory, loader, segment, "mapped file")
    name = image.name.replace(os.sep, "/")
    arguments = [name, *settings.arguments]
    environment = [f"{key}={value}" for key, value in settings.environment.items()]
    strings = [os.fsencode(text) + b"\0" for text in (*arguments, *environment, name)]
    if sum(len(text) + 8 for text in strings) > STACK_SIZE // 4:
        raise UsageError(f"the arguments and the environment exceed {STACK_SIZE >> 22} MiB")
    data = random + b"x86_64\0\0" + b"".join(strings) + bytes(8)
    start = STACK_TOP - len(data)
    pointers, at = [], start + len(random) + 8
    for text in strings:
        pointers.append(at)
        at += len(text)
    auxiliary = {
        **{AT_HWCAP: HWCAP, AT_PAGESZ: PAGE, AT_CLKTCK: 100},
        **{AT_PHDR: image.header_address, AT_PHENT: 56, AT_PHNUM: image.header_count},
        **{AT_BASE: loader.base if loader else 0, AT_FLAGS: 0, AT_ENTRY: image.entry},
        **dict.fromkeys((AT_UID, AT_EUID, AT_GID, AT_EGID), USER_ID),
        **{AT_SECURE: 0, AT_RANDOM: start, AT_HWCAP2: 0, AT_EXECFN: pointers.pop()},
        **{AT_PLATFORM: start + len(random), 0: 0},
    }
    count = len(arguments)
    words = [count, *pointers[:count], 0, *pointers[count:], 0]
    words += [word % (1 << 64) for pair in auxiliary.items() for word in pair]
    rsp = start - 8 * len(words) & -16
    machine.memory.store(
        rsp, struct.pack(f"<{len(words)}Q", *words).ljust(start - rsp, b"\0") + data
    )
    machine.registers[RSP], machine.registers[RIP] = rsp, (loader or image).entry
