"""Reading and writing."""

from __future__ import annotations

from collections.abc import Generator, Sequence

from harness.binary.elf import READ, WRITE
from harness.linux.calls import Blocking, Interrupted, Wait, syscall
from harness.linux.files import O_NONBLOCK, S_IFMT, S_IFREG, SEEK_CUR, File, positioned
from harness.linux.kernel import Kernel
from harness.linux.layouts import read_longs, write_longs
from harness.linux.numbers import Errno
from harness.machine.memory import USER_END, BadAddress
from harness.machine.registers import signed

MAX_VECTOR, MAX_TRANSFER = 1024, 0x7FFF_F000
LONGEST_SEND = 1 << 24

Buffers = Sequence[tuple[int, int]]  # addresses and sizes


def _vector(kernel: Kernel, address: int, count: int) -> Buffers:
    if count & 0xFFFF_FFFF > MAX_VECTOR:
        raise Errno("EINVAL")
    words = read_longs(kernel, address, 2 * (count & 0xFFFF_FFFF), signed=False)
    if any(signed(size, 8 * kernel.long) < 0 for size in words[1::2]):
        raise Errno("EINVAL")
    return list(zip(words[::2], words[1::2], strict=True))


def _usable(kernel: Kernel, buffers: Buffers, access: int) -> Buffers:
    """Up to the first byte that is not there. Buffers may overlap, so their sum is limited."""
    usable, left = [], min(MAX_TRANSFER, kernel.memory.limit)
    if any(address + size > USER_END for address, size in buffers):
        raise Errno("EFAULT")
    for address, size in buffers:
        reach = kernel.memory.reach(address, min(size, left), access)
        usable.append((address, reach))
        left -= reach
        if reach < size:
            break
    return usable


def _total(buffers: Buffers) -> int:
    return sum([size for _, size in buffers])


def _take(kernel: Kernel, file: File, size: int) -> Generator[Wait, None, bytes]:
    since = kernel.now()
    while isinstance(data := file.read(size, since), Wait):
        if file.flags & O_NONBLOCK:
            kernel.console.polled()
            raise Errno("EAGAIN")
        yield data
    if not data:
        kernel.console.polled()
    return data


def _read(kernel: Kernel, file: File, buffers: Buffers) -> Blocking:
    usable = _usable(kernel, buffers, WRITE)
    room = _total(usable)
    if not room:
        if _total(buffers):
            raise Errno("EFAULT")
        return 0
    data, done = (yield from _take(kernel, file, room)), 0
    for address, size in usable:
        kernel.memory.store(address, data[done : done + size])
        done += size
    return len(data)


def _gather(kernel: Kernel, file: File, buffers: Buffers) -> bytes:
    data = b"".join([kernel.memory.read(*buffer) for buffer in _usable(kernel, buffers, READ)])
    if len(data) < _total(buffers):
        data = data[: len(data) - len(data) % file.unit]
        if not data:
            raise Errno("EFAULT")
    return data


def _write(file: File, data: bytes, taken: int | Wait | None = None) -> Blocking:
    """`taken` is what came of a first try, if there was one."""
    if not data:
        return 0
    done, taken = 0, file.write(data) if taken is None else taken
    while True:
        done += 0 if isinstance(taken, Wait) else taken
        if done == len(data) or (done and file.flags & O_NONBLOCK):
            break
        if file.flags & O_NONBLOCK:
            raise Errno("EAGAIN")
        try:
            yield taken if isinstance(taken, Wait) else Wait(deadline=0)
            taken = file.write(data[done:])
        except (Interrupted, Errno, OSError):
            if done:
                break
            raise
    return done


@syscall
def sys_read(kernel: Kernel, descriptor: int, buffer: int, size: int) -> Blocking:
    return _read(kernel, kernel.files.reader(descriptor), [(buffer, size)])


@syscall
def sys_write(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int | Blocking:
    file = kernel.files.writer(descriptor)
    try:
        data = kernel.memory.read(buffer, size)
    except BadAddress:
        return _write(file, _gather(kernel, file, [(buffer, size)]))
    taken = file.write(data) if size else 0
    return size if taken == size else _write(file, data, taken)


@syscall
def sys_readv(kernel: Kernel, descriptor: int, vector: int, count: int) -> Blocking:
    return _read(kernel, kernel.files.reader(descriptor), _vector(kernel, vector, count))


@syscall
def sys_writev(kernel: Kernel, descriptor: int, vector: int, count: int) -> Blocking:
    file = kernel.files.writer(descriptor)
    return _write(file, _gather(kernel, file, _vector(kernel, vector, count)))


@syscall
def sys_pread64(kernel: Kernel, descriptor: int, buffer: int, size: int, offset: int) -> Blocking:
    with positioned(kernel.files[descriptor], offset):
        return (yield from sys_read(kernel, descriptor, buffer, size))


@syscall
def sys_pwrite64(kernel: Kernel, descriptor: int, buffer: int, size: int, offset: int) -> Blocking:
    with positioned(kernel.files[descriptor], offset):
        file = kernel.files.writer(descriptor)
        return (yield from _write(file, _gather(kernel, file, [(buffer, size)])))


@syscall
def sys_preadv(kernel: Kernel, descriptor: int, vector: int, count: int, offset: int) -> Blocking:
    with positioned(kernel.files[descriptor], offset):
        return (yield from sys_readv(kernel, descriptor, vector, count))


@syscall
def sys_pwritev(kernel: Kernel, descriptor: int, vector: int, count: int, offset: int) -> Blocking:
    with positioned(kernel.files[descriptor], offset):
        return (yield from sys_writev(kernel, descriptor, vector, count))


@syscall
def sys_sendfile(kernel: Kernel, target: int, source: int, offset: int, size: int) -> Blocking:
    reader, writer = kernel.files.reader(source), kernel.files.writer(target)
    if reader.status().mode & S_IFMT != S_IFREG or signed(size) < 0:
        raise Errno("EINVAL")
    start = read_longs(kernel, offset, 1)[0] if offset else reader.seek(0, SEEK_CUR)
    with positioned(reader, start):
        data = yield from _take(kernel, reader, min(size, LONGEST_SEND))
    done = yield from _write(writer, data)
    if offset:
        write_longs(kernel, offset, start + done)
    else:
        reader.seek(done, SEEK_CUR)
    return done
