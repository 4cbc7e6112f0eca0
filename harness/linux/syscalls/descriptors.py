"""Closing, copying and controlling descriptors."""

from __future__ import annotations

from harness.linux.calls import syscall, syscall_for, unsigned_int
from harness.linux.files import O_APPEND, O_CLOEXEC, O_NONBLOCK, SEEK_HOLE
from harness.linux.kernel import Kernel
from harness.linux.layouts import write_ints
from harness.linux.numbers import Errno
from harness.machine.registers import signed

F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW = range(8)
F_DUPFD_CLOEXEC = 1030
F_UNLCK = 2
FD_CLOEXEC = 1
FIONREAD, FIONBIO, FIONCLEX, FIOCLEX = 0x541B, 0x5421, 0x5450, 0x5451
CLOSE_RANGE_CLOEXEC = 4
_CHANGEABLE_FLAGS = O_NONBLOCK | O_APPEND  # by F_SETFL


@syscall
def sys_close(kernel: Kernel, descriptor: int) -> int:
    kernel.files.require_open(descriptor)
    del kernel.files.table[unsigned_int(descriptor)]
    return 0


@syscall
def sys_close_range(kernel: Kernel, first: int, last: int, flags: int) -> int:
    first, last = unsigned_int(first), unsigned_int(last)
    if first > last:
        raise Errno("EINVAL")
    for descriptor in [each for each in kernel.files.table if first <= each <= last]:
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
    old, new = unsigned_int(old), unsigned_int(new)
    if old == new or unsigned_int(flags) & ~O_CLOEXEC:
        raise Errno("EINVAL")
    if new >= kernel.files.limit:
        raise Errno("EBADF")
    return kernel.files.install(new, kernel.files[old], close_on_exec=bool(flags & O_CLOEXEC))


@syscall
def sys_dup2(kernel: Kernel, old: int, new: int) -> int:
    kernel.files.require_open(old)
    if unsigned_int(old) == unsigned_int(new):
        return unsigned_int(new)
    return sys_dup3(kernel, old, new, flags=0)


@syscall
def sys_pipe2(kernel: Kernel, result: int, flags: int) -> int:
    from harness.linux.pipes import ReadEnd, WriteEnd

    if unsigned_int(flags) & ~(O_CLOEXEC | O_NONBLOCK):
        raise Errno("EINVAL")
    files, close_on_exec = kernel.files, bool(flags & O_CLOEXEC)
    read_descriptor = files.lowest_free()
    write_descriptor = files.lowest_free(at_least=read_descriptor + 1)
    write_ints(kernel, result, read_descriptor, write_descriptor)
    read_end = ReadEnd(files, flags & O_NONBLOCK)
    write_end = WriteEnd(files, kernel.signals, read_end, flags & O_NONBLOCK)
    files.install(read_descriptor, read_end, close_on_exec=close_on_exec)
    files.install(write_descriptor, write_end, close_on_exec=close_on_exec)
    return 0


@syscall
def sys_pipe(kernel: Kernel, result: int) -> int:
    return sys_pipe2(kernel, result, flags=0)


@syscall
def sys_fcntl(kernel: Kernel, descriptor: int, command: int, argument: int) -> int:
    """A lock is always granted: there is no other process to hold one."""
    descriptor, command = unsigned_int(descriptor), unsigned_int(command)
    files, file = kernel.files, kernel.files[descriptor]
    if command in (F_DUPFD, F_DUPFD_CLOEXEC):
        if unsigned_int(argument) >= files.limit:
            raise Errno("EINVAL")
        copy = files.lowest_free(at_least=unsigned_int(argument))
        return files.install(copy, file, close_on_exec=command == F_DUPFD_CLOEXEC)
    if command == F_GETFD:
        return FD_CLOEXEC if descriptor in files.close_on_exec else 0
    if command == F_GETFL:
        return file.flags
    if command == F_SETFD:
        files.install(descriptor, file, close_on_exec=bool(argument & FD_CLOEXEC))
    elif command == F_SETFL:
        file.flags = (file.flags & ~_CHANGEABLE_FLAGS) | (argument & _CHANGEABLE_FLAGS)
    elif command == F_GETLK:
        kernel.memory.write(argument, F_UNLCK.to_bytes(2, "little"))  # l_type
    elif command in (F_SETLK, F_SETLKW):
        kernel.memory.read(argument, 2)  # A bad pointer must still give EFAULT.
    else:
        raise Errno("EINVAL")
    return 0


@syscall
def sys_ioctl(kernel: Kernel, descriptor: int, request: int, argument: int) -> int:
    """The requests that any file takes are here. A terminal has more."""
    file, request = kernel.files[descriptor], unsigned_int(request)
    if request == FIONREAD:
        write_ints(kernel, argument, file.available())
    elif request == FIONBIO:
        turns_on = any(kernel.memory.read(argument, 4))
        file.flags = file.flags | O_NONBLOCK if turns_on else file.flags & ~O_NONBLOCK
    elif request in (FIOCLEX, FIONCLEX):
        kernel.files.install(unsigned_int(descriptor), file, close_on_exec=request == FIOCLEX)
    else:
        return file.ioctl(request, argument)
    return 0


@syscall
def sys_lseek(kernel: Kernel, descriptor: int, offset: int, whence: int) -> int:
    file = kernel.files[descriptor]
    if unsigned_int(whence) > SEEK_HOLE:
        raise Errno("EINVAL")
    return file.seek(signed(offset), unsigned_int(whence))


@syscall_for("fsync", "fdatasync")
def sync_file(kernel: Kernel, descriptor: int) -> int:
    file, shared = kernel.files[descriptor], kernel.shared
    if shared.pages:
        shared.write_back(shared.pages_of(file))
    file.sync()
    return 0


@syscall_for("flock", "fadvise64", "syncfs")
def succeed_if_open(kernel: Kernel, descriptor: int) -> int:
    kernel.files.require_open(descriptor)
    return 0
