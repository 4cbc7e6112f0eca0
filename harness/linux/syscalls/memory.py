"""The heap, and mappings."""

from __future__ import annotations

from harness.binary.elf import PAGE, READ
from harness.linux.calls import also, syscall
from harness.linux.disk import HostFile
from harness.linux.files import O_ACCMODE, O_RDWR, O_WRONLY, positioned
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.linux.start import page_up
from harness.machine.memory import USER_END, ZERO_PAGE, Memory, OutOfMemory

PROT_WRITE, PROT_ALL = 2, 7
MAP_PRIVATE, MAP_TYPE, MAP_FIXED, MAP_ANONYMOUS, MAP_32BIT = 2, 3, 0x10, 0x20, 0x40
MAP_FIXED_NOREPLACE = 0x10_0000
MREMAP_MAYMOVE, MREMAP_FIXED = 1, 2
MADV_DONTNEED = 4
LOWEST, TOP, LOW_TOP = 0x1_0000, 0x7FFF_E000_0000, 1 << 31
MAX_REGIONS = 4096
ANONYMOUS, FILE = "mapping", "mapped file"


def _access(protection: int) -> int:
    """An x86 page that is there at all can be read."""
    return protection & PROT_ALL and protection & PROT_ALL | READ


def _span(address: int, size: int, too_far: str) -> tuple[int, int]:
    if address % PAGE:
        raise Errno("EINVAL")
    if address + size > USER_END:
        raise Errno(too_far)
    return address, page_up(address + size)


def _require_mapped(memory: Memory, start: int, end: int, error: str) -> None:
    inside = memory.overlapping(start, end)
    if sum(min(end, each.end) - max(start, each.start) for each in inside) < end - start:
        raise Errno(error)


def _check_count(memory: Memory) -> None:
    if len(memory.regions) >= MAX_REGIONS:
        raise Errno("ENOMEM", f"the program has reached the limit of {MAX_REGIONS} mappings")


def _vacancy(memory: Memory, size: int, top: int) -> int:
    for region in reversed(memory.regions):
        if region.end <= top - size:
            break
        top = min(top, region.start)
    if top - size < LOWEST:
        raise Errno("ENOMEM")
    return top - size


@syscall
def sys_brk(kernel: Kernel, wanted: int) -> int:
    memory, old, new = kernel.memory, page_up(kernel.heap_end), page_up(wanted)
    if not kernel.heap_start <= wanted < TOP or (new > old and memory.overlapping(old, new + PAGE)):
        return kernel.heap_end
    try:
        if new > old:
            memory.map(old, new, _access(PROT_WRITE), "heap")
        elif new < old:
            memory.unmap(new, old)
        kernel.heap_end = wanted
    except OutOfMemory as error:
        kernel.note(f"{error}; see --memory")
    return kernel.heap_end


def _mappable(kernel: Kernel, descriptor: int, protection: int, flags: int) -> HostFile | None:
    file = kernel.files[descriptor]
    writes_back = flags & MAP_TYPE != MAP_PRIVATE and protection & PROT_WRITE
    if file.flags & O_ACCMODE == O_WRONLY or (writes_back and file.flags & O_ACCMODE != O_RDWR):
        raise Errno("EACCES")
    if getattr(file, "name", "") == "zero":
        return None
    if not isinstance(file, HostFile):
        raise Errno("ENODEV")
    return file


@syscall
def sys_mmap(
    kernel: Kernel, hint: int, size: int, protection: int, flags: int, descriptor: int, offset: int
) -> int:
    memory, size = kernel.memory, page_up(size)
    if offset % PAGE:
        raise Errno("EINVAL")
    file = None if flags & MAP_ANONYMOUS else _mappable(kernel, descriptor, protection, flags)
    if not size or not flags & MAP_TYPE:
        raise Errno("EINVAL")
    _check_count(memory)
    start = kernel.loading.address_for(file, protection) or hint & -PAGE
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE):
        _span(hint, size, "ENOMEM")
        if start < LOWEST:
            raise Errno("EPERM")
        if flags & MAP_FIXED_NOREPLACE and memory.overlapping(start, start + size):
            raise Errno("EEXIST")
    elif not LOWEST <= start <= USER_END - size or memory.overlapping(start, start + size):
        start = _vacancy(memory, size, LOW_TOP if flags & MAP_32BIT or kernel.long == 4 else TOP)
    kernel.shared.release(start, start + size)
    if file is None:
        memory.map(start, start + size, _access(protection), ANONYMOUS)
        return start
    with positioned(file, offset):
        memory.map(start, start + size, _access(protection) | READ, FILE)
        data = file.read(size, 0)
    assert isinstance(data, bytes)
    memory.store(start, data)
    if flags & MAP_TYPE != MAP_PRIVATE and file.flags & O_ACCMODE == O_RDWR:
        kernel.shared.add(start, file, offset, data)
    memory.protect(start, start + size, _access(protection))
    return start


@syscall
def sys_munmap(kernel: Kernel, address: int, size: int) -> int:
    if not size:
        raise Errno("EINVAL")
    start, end = _span(address, size, "EINVAL")
    if (region := kernel.memory.region(start - 1)) and region.end > end:
        _check_count(kernel.memory)
    kernel.shared.release(start, end)
    kernel.memory.unmap(start, end)
    return 0


@syscall
def sys_mprotect(kernel: Kernel, address: int, size: int, protection: int) -> int:
    start, end = _span(address, size, "ENOMEM")
    if protection & 0xFF_FFF0:
        raise Errno("EINVAL")
    _require_mapped(kernel.memory, start, end, "ENOMEM")
    _check_count(kernel.memory)
    if size:
        kernel.memory.protect(start, end, _access(protection))
    return 0


@syscall
def sys_mremap(kernel: Kernel, old: int, old_size: int, size: int, flags: int, target: int) -> int:
    memory, old_size, size = kernel.memory, page_up(old_size), page_up(size)
    if old % PAGE or not (size and old_size) or flags not in (0, 1, 3) or size > USER_END:
        raise Errno("EINVAL")
    region, kept = memory.region(old), min(size, old_size)
    if region is None or old + kept > region.end:
        raise Errno("EFAULT")
    if (size > old_size or flags & MREMAP_FIXED) and region.name == FILE:
        raise Errno("ENOMEM", "a mapping of a file cannot be grown or moved (ENOMEM)")
    if flags & MREMAP_FIXED:
        _span(target, size, "EINVAL")
        if target < LOWEST or (target < old + old_size and old < target + size):
            raise Errno("EINVAL")
    elif size <= old_size:
        if size < old_size:
            sys_munmap(kernel, old + size, old_size - size)
        return old
    elif old + size <= USER_END and not memory.overlapping(old + old_size, old + size):
        memory.map(old + old_size, old + size, region.access, region.name)
        return old
    elif flags & MREMAP_MAYMOVE:
        target = _vacancy(memory, size, LOW_TOP if kernel.long == 4 else TOP)
    else:
        raise Errno("ENOMEM")
    _check_count(memory)
    kernel.shared.release(target, target + size)
    memory.map(target, target + size, region.access, region.name)
    for at in range(0, kept if region.access else 0, PAGE):
        if (page := memory.read(old + at, PAGE)) != ZERO_PAGE:
            memory.store(target + at, page)
    sys_munmap(kernel, old, old_size)
    return target


@syscall
def sys_madvise(kernel: Kernel, address: int, size: int, advice: int) -> int:
    start, end = _span(address, size, "EINVAL")
    _require_mapped(kernel.memory, start, end, "ENOMEM")
    for first, last, access, name in kernel.memory.overlapping(start, end):
        if size and advice & 0xFFFF_FFFF == MADV_DONTNEED and name in (ANONYMOUS, "heap"):
            kernel.memory.map(max(first, start), min(last, end), access, name)
    return 0


@syscall
def sys_msync(kernel: Kernel, address: int, size: int) -> int:
    _require_mapped(kernel.memory, *_span(address, size, "ENOMEM"), "ENOMEM")
    kernel.shared.write_back(address, address + size)
    return 0


@also("munlock")
def sys_mlock(kernel: Kernel, address: int, size: int) -> int:
    return sys_msync(kernel, address & -PAGE, size + address % PAGE)
