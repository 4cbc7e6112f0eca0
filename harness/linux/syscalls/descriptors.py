"""Closing, copying and controlling descriptors."""

from __future__ import annotations

from harness.linux.calls import also, syscall
from harness.linux.files import O_APPEND, O_CLOEXEC, O_NONBLOCK, SEEK_HOLE
from harness.linux.kernel import Kernel
from harness.linux.layouts import write_ints
from harness.linux.numbers import Errno
from harness.machine.registers import signed

F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW = range(8)
F_DUPFD_CLOEXEC, F_UNLCK = 1030, 2
FIONREAD, FIONBIO, FIONCLEX, FIOCLEX = 0x541B, 0x5421, 0x5450, 0x5451
CLOSE_RANGE_CLOEXEC = 4
INT = 0xFFFF_FFFF


@syscall
def sys_close(kernel: Kernel, descriptor: int) -> int:
    if kernel.files.table.pop(descriptor & INT, None) is None:
        raise Errno("EBADF")
    return 0


@syscall
def sys_close_range(kernel: Kernel, first: int, last: int, flags: int) -> int:
    if first & INT > last & INT:
        raise Errno("EINVAL")
    for descriptor in [each for each in kernel.files.table if first & INT <= each <= last & INT]:
        if flags & CLOSE_RANGE_CLOEXEC:
            kernel.files.close_on_exec.add(descriptor)
        else:
            sys_close(kernel, descriptor)
    return 0


@syscall
def sys_dup(kernel: Kernel, descriptor: int) -> int:
    return sys_fcntl(kernel, descriptor, F_DUPFD, 0)


@syscall
def sys_dup3(kernel: Kernel, old: int, new: int, flags: int) -> int:
    if old & INT == new & INT or flags & INT & ~O_CLOEXEC:
        raise Errno("EINVAL")
    if new & INT >= kernel.files.limit:
        raise Errno("EBADF")
    return kernel.files.install(new & INT, kernel.files[old], flags & O_CLOEXEC)


@syscall
def sys_dup2(kernel: Kernel, old: int, new: int) -> int:
    if old & INT == new & INT and old & INT in kernel.files.table:
        return new & INT
    kernel.files[old]
    return sys_dup3(kernel, old, new, 0)


@syscall
def sys_pipe2(kernel: Kernel, address: int, flags: int) -> int:
    from harness.linux.devices import ReadEnd, WriteEnd

    if flags & INT & ~(O_CLOEXEC | O_NONBLOCK):
        raise Errno("EINVAL")
    files, reader = kernel.files, ReadEnd(kernel, flags & O_NONBLOCK)
    first = files.free()
    second = files.free(first + 1)
    write_ints(kernel, address, first, second)
    files.install(first, reader, flags & O_CLOEXEC)
    files.install(second, WriteEnd(kernel, reader, flags & O_NONBLOCK), flags & O_CLOEXEC)
    return 0


@syscall
def sys_pipe(kernel: Kernel, address: int) -> int:
    return sys_pipe2(kernel, address, 0)


@syscall
def sys_fcntl(kernel: Kernel, descriptor: int, command: int, argument: int) -> int:
    """A lock is always granted: there is no other process to hold one."""
    files, file, command = kernel.files, kernel.files[descriptor], command & INT
    if command in (F_DUPFD, F_DUPFD_CLOEXEC):
        if argument & INT >= files.limit:
            raise Errno("EINVAL")
        return files.install(files.free(argument & INT), file, command == F_DUPFD_CLOEXEC)
    if command == F_GETFD:
        return int(descriptor & INT in files.close_on_exec)
    if command == F_GETFL:
        return file.flags
    if command == F_SETFD:
        files.install(descriptor & INT, file, argument & 1)
    elif command == F_SETFL:
        file.flags ^= (file.flags ^ argument) & (O_NONBLOCK | O_APPEND)
    elif command == F_GETLK:
        kernel.memory.write(argument, F_UNLCK.to_bytes(2, "little"))
    elif command in (F_SETLK, F_SETLKW):
        kernel.memory.read(argument, 2)
    else:
        raise Errno("EINVAL")
    return 0


@syscall
def sys_ioctl(kernel: Kernel, descriptor: int, request: int, argument: int) -> int:
    file, request = kernel.files[descriptor], request & INT
    if request == FIONREAD:
        write_ints(kernel, argument, file.available())
    elif request == FIONBIO:
        file.flags = file.flags & ~O_NONBLOCK | O_NONBLOCK * any(kernel.memory.read(argument, 4))
    elif request in (FIOCLEX, FIONCLEX):
        kernel.files.install(descriptor & INT, file, request == FIOCLEX)
    else:
        return file.ioctl(request, argument)
    return 0


@syscall
def sys_lseek(kernel: Kernel, descriptor: int, offset: int, whence: int) -> int:
    file = kernel.files[descriptor]
    if whence & INT > SEEK_HOLE:
        raise Errno("EINVAL")
    return file.seek(signed(offset), whence & INT)


@also("fdatasync")
def sys_fsync(kernel: Kernel, descriptor: int) -> int:
    kernel.files[descriptor].sync()
    return 0


@also("fadvise64", "syncfs")
def sys_flock(kernel: Kernel, descriptor: int) -> int:
    kernel.files[descriptor]
    return 0
