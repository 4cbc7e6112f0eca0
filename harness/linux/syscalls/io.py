"""Reading, writing and waiting on descriptors."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from harness.binary.elf import WRITE
from harness.linux.calls import Blocking, Interrupted, Wait, syscall
from harness.linux.files import O_NONBLOCK, POLLNVAL, File
from harness.linux.numbers import Errno
from harness.machine.registers import signed

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel

POLLFD = struct.Struct("<ihh")
F_GETFL, F_SETFL = 3, 4


@syscall
def sys_read(kernel: Kernel, descriptor: int, buffer: int, size: int) -> Blocking:
    file, since = kernel.files[descriptor], kernel.now()
    room = kernel.memory.reach(buffer, size, WRITE)
    if size and not room:
        raise Errno("EFAULT")
    while isinstance(data := file.read(room, since), Wait):
        if file.flags & O_NONBLOCK:
            kernel.console.polled()
            raise Errno("EAGAIN")
        yield data
    if not data:
        kernel.console.polled()
    kernel.memory.write(buffer, data)
    return len(data)


@syscall
def sys_write(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int | Blocking:
    file, data = kernel.files[descriptor], kernel.memory.read(buffer, size)
    taken = file.write(data) if data else 0
    return size if taken == size else _finish_writing(file, data, taken)


def _finish_writing(file: File, data: bytes, taken: int | Wait) -> Blocking:
    done = 0
    while True:
        done += 0 if isinstance(taken, Wait) else taken
        if done == len(data) or (done and file.flags & O_NONBLOCK):
            return done
        if file.flags & O_NONBLOCK:
            raise Errno("EAGAIN")
        try:
            yield taken if isinstance(taken, Wait) else Wait(deadline=0)
        except Interrupted:
            if done:
                return done
            raise
        taken = file.write(data[done:])


@syscall
def sys_poll(kernel: Kernel, address: int, count: int, milliseconds: int) -> Blocking:
    milliseconds = signed(milliseconds, 32)
    deadline = None if milliseconds < 0 else kernel.now() + milliseconds * 1_000_000
    entries = list(POLLFD.iter_unpack(kernel.memory.read(address, POLLFD.size * count)))
    table = kernel.files.table
    while True:
        found = [
            0 if fd < 0 else table[fd].poll(wanted) if fd in table else POLLNVAL
            for fd, wanted, _ in entries
        ]
        if any(found) or (deadline is not None and kernel.now() >= deadline):
            break
        waits = [table[fd].waits_for(wanted) for fd, wanted, _ in entries if fd >= 0]
        writing = next((wait.writing for wait in waits if wait.writing), None)
        yield Wait(deadline, any(wait.reading for wait in waits), writing)
    if not milliseconds:
        kernel.console.polled()
    rows = (POLLFD.pack(*entry[:2], got) for entry, got in zip(entries, found, strict=True))
    kernel.memory.write(address, b"".join(rows))
    return sum(map(bool, found))


@syscall
def sys_ioctl(kernel: Kernel, descriptor: int, request: int, argument: int) -> int:
    return kernel.files[descriptor].ioctl(request & 0xFFFF_FFFF, argument)


@syscall
def sys_fcntl(kernel: Kernel, descriptor: int, command: int, argument: int) -> int:
    file = kernel.files[descriptor]
    if command == F_GETFL:
        return file.flags
    if command != F_SETFL:
        raise Errno("EINVAL")
    file.flags = file.flags & ~O_NONBLOCK | argument & O_NONBLOCK
    return 0
