"""What `execve` does: map the program, and build the first stack."""

from __future__ import annotations

import os
import struct

from harness.binary.elf import (
    EXECUTE,
    PAGE,
    READ,
    WRITE,
    Image,
    Segment,
    page_down,
)
from harness.binary.elf import page_up as page_up
from harness.binary.loadable import PROGRAM_HEADER
from harness.errors import LoadError, UsageError
from harness.linux.settings import Settings
from harness.machine.cpu import Machine
from harness.machine.memory import USER_END, Memory, OutOfMemory
from harness.machine.registers import MASK, RIP, RSP

STACK_SIZE = 8 << 20
STACK_TOP = USER_END
STACK_BOTTOM = STACK_TOP - STACK_SIZE
MAX_ARGUMENT_BYTES = STACK_SIZE // 4  # for the arguments and the environment together
PROCESS_ID = USER_ID = GROUP_ID = 1000
MAX_TASK_NAME = 15
CLOCK_TICKS_PER_SECOND = 100

# The keys of the auxiliary vector; see getauxval(3).
AT_NULL = 0
AT_PHDR, AT_PHENT, AT_PHNUM, AT_PAGESZ, AT_BASE, AT_FLAGS, AT_ENTRY = range(3, 10)
AT_UID, AT_EUID, AT_GID, AT_EGID, AT_PLATFORM, AT_HWCAP, AT_CLKTCK = range(11, 18)
AT_SECURE, AT_RANDOM, AT_HWCAP2, AT_EXECFN = 23, 25, 26, 31
HWCAP = 0x078B_FBFD  # what CPUID leaf 1 gives in edx
PLATFORM = b"x86_64\0\0"


class Task:
    """The settings that a process may change about itself, with `prctl` and `setrlimit`."""

    def __init__(self, image: Image) -> None:
        self.name = os.fsencode(os.path.basename(image.name))[:MAX_TASK_NAME]
        self.limits: dict[int, tuple[int, int]] = {}  # the soft and hard limit, by resource


def _too_large(image: Image, error: OutOfMemory) -> LoadError:
    return LoadError(f"cannot run {image.name}: {error}; see --memory")


def load(memory: Memory, image: Image) -> int:
    """Map the segments and the stack. Returns the address at which the heap begins."""
    stack_access = READ | WRITE | (EXECUTE if image.executable_stack else 0)
    try:
        for segment in image.segments:
            _load_segment(memory, image, segment, "program")
        memory.map(STACK_BOTTOM, STACK_TOP, stack_access, "stack")
    except OutOfMemory as error:
        raise _too_large(image, error) from None
    _, end = image.extent
    return page_up(end)


def _load_segment(memory: Memory, image: Image, segment: Segment, region_name: str) -> None:
    """Linux maps whole pages of the file, so the bytes around a segment are in memory too."""
    start = page_down(segment.address)
    memory.map(start, page_up(segment.address + segment.size), segment.access, region_name)
    if segment.file_size and segment.access:
        file_start = segment.offset - (segment.address - start)
        file_end = segment.offset + segment.file_size
        if segment.size == segment.file_size:  # Otherwise .bss follows, which must be zeros.
            file_end = page_up(file_end)
        memory.store(start, image.data[file_start:file_end])


def enter(machine: Machine, image: Image, settings: Settings, random_bytes: bytes) -> None:
    """Build the first stack, and point rip at the first instruction.

    A dynamic program begins in its loader. The loader is mapped here and not in `load`, so that it
    is part of the first event, and a replay needs no file for it.
    """
    loader = image.libraries[0] if image.libraries else None
    if loader:
        try:
            for segment in loader.segments:
                _load_segment(machine.memory, loader, segment, "mapped file")
        except OutOfMemory as error:
            raise _too_large(image, error) from None
    stack = _first_stack(image, loader, settings, random_bytes)
    machine.memory.store(STACK_TOP - len(stack), stack)
    machine.registers[RSP] = STACK_TOP - len(stack)
    machine.registers[RIP] = (loader or image).entry


def _first_stack(
    image: Image, loader: Image | None, settings: Settings, random_bytes: bytes
) -> bytes:
    """The bytes from rsp to the top of the stack.

    They are argc, argv, envp and the auxiliary vector, and then the data that those point to.
    """
    name = image.name.replace(os.sep, "/")
    arguments = [name, *settings.arguments]
    environment = [f"{key}={value}" for key, value in settings.environment.items()]
    strings = [os.fsencode(text) + b"\0" for text in (*arguments, *environment, name)]
    if sum(len(string) + 8 for string in strings) > MAX_ARGUMENT_BYTES:
        raise UsageError(f"the arguments and the environment exceed {MAX_ARGUMENT_BYTES >> 20} MiB")

    data = random_bytes + PLATFORM + b"".join(strings) + bytes(8)
    data_address = STACK_TOP - len(data)
    platform_address = data_address + len(random_bytes)
    pointers, address = [], platform_address + len(PLATFORM)
    for string in strings:
        pointers.append(address)
        address += len(string)
    argv, envp, name_address = (
        pointers[: len(arguments)],
        pointers[len(arguments) : -1],
        pointers[-1],
    )

    auxiliary_vector = {
        AT_HWCAP: HWCAP,
        AT_PAGESZ: PAGE,
        AT_CLKTCK: CLOCK_TICKS_PER_SECOND,
        AT_PHDR: image.header_address,
        AT_PHENT: PROGRAM_HEADER.size,
        AT_PHNUM: image.header_count,
        AT_BASE: loader.base if loader else 0,
        AT_FLAGS: 0,
        AT_ENTRY: image.entry,
        AT_UID: USER_ID,
        AT_EUID: USER_ID,
        AT_GID: GROUP_ID,
        AT_EGID: GROUP_ID,
        AT_SECURE: 0,
        AT_RANDOM: data_address,
        AT_HWCAP2: 0,
        AT_EXECFN: name_address,
        AT_PLATFORM: platform_address,
        AT_NULL: 0,
    }
    words = [len(argv), *argv, 0, *envp, 0]
    for key, value in auxiliary_vector.items():
        words += [key, value & MASK]  # A damaged file can give a negative address.
    table = struct.pack(f"<{len(words)}Q", *words)
    padding = bytes((data_address - len(table)) % 16)  # so that rsp is a multiple of 16
    return table + padding + data
