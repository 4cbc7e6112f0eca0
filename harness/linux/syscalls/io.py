"""Reading and writing."""

from __future__ import annotations

from collections.abc import Generator, Sequence

from harness.binary.elf import READ, WRITE
from harness.linux.calls import Blocking, Interrupted, Wait, syscall, unsigned_int
from harness.linux.files import O_NONBLOCK, S_IFREG, SEEK_CUR, File, at_offset
from harness.linux.kernel import Kernel
from harness.linux.layouts import read_longs, write_longs
from harness.linux.numbers import Errno
from harness.machine.memory import USER_END, BadAddress
from harness.machine.registers import signed

IOV_MAX = 1024
MAX_TRANSFER = 0x7FFF_F000  # the most bytes that Linux moves in one call
MAX_SENDFILE = 1 << 24  # the most that `sendfile` moves in one call here

Buffers = Sequence[tuple[int, int]]  # the address and the size of each


def _read_iovecs(kernel: Kernel, address: int, count: int) -> Buffers:
    count = unsigned_int(count)
    if count > IOV_MAX:
        raise Errno("EINVAL")
    words = read_longs(kernel, address, 2 * count, signed=False)
    addresses, sizes = words[::2], words[1::2]
    if any(signed(size, 8 * kernel.long_size) < 0 for size in sizes):
        raise Errno("EINVAL")
    return list(zip(addresses, sizes, strict=True))


def _accessible_part(kernel: Kernel, buffers: Buffers, access: int) -> Buffers:
    """The buffers, cut off at the first byte that does not allow the access."""
    if any(address + size > USER_END for address, size in buffers):
        raise Errno("EFAULT")
    # Buffers may overlap, and so add up to more than the guest's memory.
    allowance = min(MAX_TRANSFER, kernel.memory.limit)
    accessible = []
    for address, size in buffers:
        accessible_size = kernel.memory.reach(address, min(size, allowance), access)
        accessible.append((address, accessible_size))
        allowance -= accessible_size
        if accessible_size < size:
            break
    return accessible


def _total_size(buffers: Buffers) -> int:
    return sum([size for _, size in buffers])


def _read_data(kernel: Kernel, file: File, size: int) -> Generator[Wait, None, bytes]:
    """Read from a file, and wait if it has nothing yet."""
    if kernel.shared.is_mapped(file):
        kernel.shared.write_back(kernel.shared.pages_of(file, file.position(), size))
    call_started = kernel.now()
    while isinstance(result := file.read(size, call_started), Wait):
        if file.flags & O_NONBLOCK:
            kernel.console.polled()
            raise Errno("EAGAIN")
        yield result
    if not result:
        kernel.console.polled()
    return result


def _read_into(kernel: Kernel, file: File, buffers: Buffers) -> Blocking:
    accessible = _accessible_part(kernel, buffers, WRITE)
    room = _total_size(accessible)
    if not room:
        if _total_size(buffers):
            raise Errno("EFAULT")
        return 0
    data = yield from _read_data(kernel, file, room)
    stored = 0
    for address, size in accessible:
        kernel.memory.store(address, data[stored : stored + size])
        stored += size
    return len(data)


def _gather(kernel: Kernel, file: File, buffers: Buffers) -> bytes:
    """The bytes to write from these buffers, which may run into unmapped memory."""
    accessible = _accessible_part(kernel, buffers, READ)
    data = b"".join([kernel.memory.read(address, size) for address, size in accessible])
    if len(data) < _total_size(buffers):
        data = data[: len(data) - len(data) % file.copy_unit]
        if not data:
            raise Errno("EFAULT")
    return data


def _write_once(kernel: Kernel, file: File, data: bytes) -> int | Wait:
    if not kernel.shared.is_mapped(file):
        return file.write(data)
    with kernel.shared.while_changing(file, file.write_position(), len(data)):
        return file.write(data)


def _write(kernel: Kernel, file: File, data: bytes) -> Blocking:
    if not data:
        return 0
    return (yield from _finish_write(kernel, file, data, _write_once(kernel, file, data)))


def _finish_write(kernel: Kernel, file: File, data: bytes, result: int | Wait) -> Blocking:
    """Go on writing until all of the data is written. `result` is that of the first attempt."""
    written = 0
    while True:
        if not isinstance(result, Wait):
            written += result
        if written == len(data) or (written and file.flags & O_NONBLOCK):
            return written
        if file.flags & O_NONBLOCK:
            raise Errno("EAGAIN")
        try:
            # After a partial write there is nothing to wait for, but signals get their turn.
            yield result if isinstance(result, Wait) else Wait(deadline=0)
            result = _write_once(kernel, file, data[written:])
        except (Interrupted, Errno, OSError):
            if written:  # Linux reports what was written, and not the error.
                return written
            raise


@syscall
def sys_read(kernel: Kernel, descriptor: int, buffer: int, size: int) -> Blocking:
    return _read_into(kernel, kernel.files.for_reading(descriptor), [(buffer, size)])


@syscall
def sys_write(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int | Blocking:
    """This is the commonest call, so a write that succeeds at once makes no generator."""
    file = kernel.files.for_writing(descriptor)
    try:
        data = kernel.memory.read(buffer, size)
    except BadAddress:
        return _write(kernel, file, _gather(kernel, file, [(buffer, size)]))
    if not size or kernel.shared.pages:
        return _write(kernel, file, data)
    result = file.write(data)
    return size if result == size else _finish_write(kernel, file, data, result)


@syscall
def sys_readv(kernel: Kernel, descriptor: int, iovecs: int, count: int) -> Blocking:
    file = kernel.files.for_reading(descriptor)
    return _read_into(kernel, file, _read_iovecs(kernel, iovecs, count))


@syscall
def sys_writev(kernel: Kernel, descriptor: int, iovecs: int, count: int) -> Blocking:
    file = kernel.files.for_writing(descriptor)
    return _write(kernel, file, _gather(kernel, file, _read_iovecs(kernel, iovecs, count)))


@syscall
def sys_pread64(kernel: Kernel, descriptor: int, buffer: int, size: int, offset: int) -> Blocking:
    with at_offset(kernel.files[descriptor], offset):
        return (yield from sys_read(kernel, descriptor, buffer, size))


@syscall
def sys_pwrite64(kernel: Kernel, descriptor: int, buffer: int, size: int, offset: int) -> Blocking:
    with at_offset(kernel.files[descriptor], offset):
        file = kernel.files.for_writing(descriptor)
        return (yield from _write(kernel, file, _gather(kernel, file, [(buffer, size)])))


@syscall
def sys_preadv(kernel: Kernel, descriptor: int, iovecs: int, count: int, offset: int) -> Blocking:
    with at_offset(kernel.files[descriptor], offset):
        return (yield from sys_readv(kernel, descriptor, iovecs, count))


@syscall
def sys_pwritev(kernel: Kernel, descriptor: int, iovecs: int, count: int, offset: int) -> Blocking:
    with at_offset(kernel.files[descriptor], offset):
        return (yield from sys_writev(kernel, descriptor, iovecs, count))


@syscall
def sys_sendfile(
    kernel: Kernel, target_descriptor: int, source_descriptor: int, offset_address: int, size: int
) -> Blocking:
    source = kernel.files.for_reading(source_descriptor)
    target = kernel.files.for_writing(target_descriptor)
    if source.status().file_type != S_IFREG or signed(size) < 0:
        raise Errno("EINVAL")
    start = read_longs(kernel, offset_address, 1)[0] if offset_address else source.position()
    with at_offset(source, start):
        data = yield from _read_data(kernel, source, min(size, MAX_SENDFILE))
    written = yield from _write(kernel, target, data)
    if offset_address:
        write_longs(kernel, offset_address, start + written)
    else:
        source.seek(written, SEEK_CUR)
    return written
