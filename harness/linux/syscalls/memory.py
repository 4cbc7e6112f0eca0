"""The heap, and mappings of memory and files."""

from __future__ import annotations

from harness.binary.elf import PAGE, READ, WRITE, page_down, page_up
from harness.linux.calls import syscall, syscall_for, unsigned_int
from harness.linux.disk import HostFile
from harness.linux.files import O_ACCMODE, O_RDWR, O_WRONLY, at_offset
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.machine.memory import USER_END, ZERO_PAGE, Memory, OutOfMemory

PROT_WRITE = 2
PROT_ACCESS_BITS = 7  # They have the same values as READ, WRITE and EXECUTE.
PROT_INVALID_BITS = 0xFF_FFF0
MAP_PRIVATE, MAP_TYPE = 2, 3
MAP_FIXED, MAP_ANONYMOUS, MAP_32BIT, MAP_FIXED_NOREPLACE = 0x10, 0x20, 0x40, 0x10_0000
MREMAP_MAYMOVE, MREMAP_FIXED = 1, 2
MADV_DONTNEED = 4

LOWEST_MAPPING = 0x1_0000
#: The kernel places mappings downwards from here, or from the second if they need 32-bit addresses.
MAPPINGS_TOP, LOW_MAPPINGS_TOP = 0x7FFF_E000_0000, 1 << 31
MAX_REGIONS = 4096
# The names of regions, which crash reports show.
HEAP, ANONYMOUS, MAPPED_FILE = "heap", "mapping", "mapped file"


def _access_for(protection: int) -> int:
    """On x86, a page that can be written or executed can be read too."""
    access = protection & PROT_ACCESS_BITS
    return access | READ if access else 0


def _page_range(address: int, size: int, *, error_if_too_high: str) -> tuple[int, int]:
    """The start and end of the pages that a call's address and size cover."""
    if address % PAGE:
        raise Errno("EINVAL")
    if address + size > USER_END:
        raise Errno(error_if_too_high)
    return address, page_up(address + size)


def _require_mapped(memory: Memory, start: int, end: int) -> None:
    regions = memory.overlapping(start, end)
    mapped = sum(min(end, region.end) - max(start, region.start) for region in regions)
    if mapped < end - start:
        raise Errno("ENOMEM")


def _require_room_for_region(memory: Memory) -> None:
    if len(memory.regions) >= MAX_REGIONS:
        raise Errno("ENOMEM", f"the program has reached the limit of {MAX_REGIONS} mappings")


def _find_free_range(kernel: Kernel, size: int, *, low: bool = False) -> int:
    """The highest address at which a new mapping fits."""
    top = LOW_MAPPINGS_TOP if low or kernel.long_size == 4 else MAPPINGS_TOP
    for region in reversed(kernel.memory.regions):
        if region.end <= top - size:
            break
        top = min(top, region.start)
    if top - size < LOWEST_MAPPING:
        raise Errno("ENOMEM")
    return top - size


@syscall
def sys_brk(kernel: Kernel, wanted_end: int) -> int:
    """Returns the heap's end, which is the old one if the call fails."""
    memory = kernel.memory
    if not kernel.heap_start <= wanted_end < MAPPINGS_TOP:
        return kernel.heap_end
    old, new = page_up(kernel.heap_end), page_up(wanted_end)
    if new > old and memory.overlapping(old, new + PAGE):  # Linux keeps a page free above it.
        return kernel.heap_end
    try:
        if new > old:
            memory.map(old, new, READ | WRITE, HEAP)
        elif new < old:
            memory.unmap(new, old)
        kernel.heap_end = wanted_end
    except OutOfMemory as error:
        kernel.note(f"{error}; see --memory")
    return kernel.heap_end


def _file_to_map(kernel: Kernel, descriptor: int, protection: int, flags: int) -> HostFile | None:
    """The file of a call to `mmap`, or None for /dev/zero, which gives anonymous memory."""
    file = kernel.files[descriptor]
    access_mode = file.flags & O_ACCMODE
    writes_to_file = flags & MAP_TYPE != MAP_PRIVATE and protection & PROT_WRITE
    if access_mode == O_WRONLY or (writes_to_file and access_mode != O_RDWR):
        raise Errno("EACCES")
    if getattr(file, "name", "") == "zero":
        return None
    if not isinstance(file, HostFile):
        raise Errno("ENODEV")
    return file


def _choose_address(kernel: Kernel, hint: int, size: int, flags: int) -> int:
    memory, start = kernel.memory, page_down(hint)
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE):
        start, end = _page_range(hint, size, error_if_too_high="ENOMEM")
        if start < LOWEST_MAPPING:
            raise Errno("EPERM")
        if flags & MAP_FIXED_NOREPLACE and memory.overlapping(start, end):
            raise Errno("EEXIST")
        return start
    if LOWEST_MAPPING <= start <= USER_END - size and not memory.overlapping(start, start + size):
        return start
    return _find_free_range(kernel, size, low=bool(flags & MAP_32BIT))


@syscall
def sys_mmap(
    kernel: Kernel, hint: int, size: int, protection: int, flags: int, descriptor: int, offset: int
) -> int:
    memory, shared, size = kernel.memory, kernel.shared, page_up(size)
    if offset % PAGE:
        raise Errno("EINVAL")
    file = None if flags & MAP_ANONYMOUS else _file_to_map(kernel, descriptor, protection, flags)
    if not size or not flags & MAP_TYPE:
        raise Errno("EINVAL")
    _require_room_for_region(memory)
    library_address = kernel.loading.address_for(file, protection)
    start = _choose_address(kernel, library_address or hint, size, flags)
    end, access = start + size, _access_for(protection)
    shared.release(start, end)
    if file is None:
        memory.map(start, end, access, ANONYMOUS)
        return start
    shared.write_back(shared.pages_of(file, offset, size))
    with at_offset(file, offset):
        memory.map(start, end, access | READ, MAPPED_FILE)  # Only accessible pages can be filled.
        data = file.read(size, call_started=0)
    assert isinstance(data, bytes)
    memory.store(start, data)
    if flags & MAP_TYPE != MAP_PRIVATE:
        shared.add(start, size, file, offset, data)
    memory.protect(start, end, access)
    return start


@syscall
def sys_munmap(kernel: Kernel, address: int, size: int) -> int:
    if not size:
        raise Errno("EINVAL")
    start, end = _page_range(address, size, error_if_too_high="EINVAL")
    region_before = kernel.memory.region(start - 1)
    if region_before and region_before.end > end:  # It will be split in two.
        _require_room_for_region(kernel.memory)
    kernel.shared.release(start, end)
    kernel.memory.unmap(start, end)
    return 0


@syscall
def sys_mprotect(kernel: Kernel, address: int, size: int, protection: int) -> int:
    start, end = _page_range(address, size, error_if_too_high="ENOMEM")
    if protection & PROT_INVALID_BITS:
        raise Errno("EINVAL")
    _require_mapped(kernel.memory, start, end)
    _require_room_for_region(kernel.memory)
    if size:
        kernel.memory.protect(start, end, _access_for(protection))
    return 0


@syscall
def sys_mremap(
    kernel: Kernel, start: int, old_size: int, new_size: int, flags: int, target: int
) -> int:
    memory, old_size, new_size = kernel.memory, page_up(old_size), page_up(new_size)
    are_flags_valid = flags in (0, MREMAP_MAYMOVE, MREMAP_MAYMOVE | MREMAP_FIXED)
    if start % PAGE or not are_flags_valid or not old_size or not 0 < new_size <= USER_END:
        raise Errno("EINVAL")
    old_end, new_end, kept_size = start + old_size, start + new_size, min(old_size, new_size)
    region = memory.region(start)
    if region is None or start + kept_size > region.end:
        raise Errno("EFAULT")
    if region.name == MAPPED_FILE and (new_size > old_size or flags & MREMAP_FIXED):
        raise Errno("ENOMEM", "a mapping of a file cannot be grown or moved (ENOMEM)")

    if flags & MREMAP_FIXED:
        target, target_end = _page_range(target, new_size, error_if_too_high="EINVAL")
        if target < LOWEST_MAPPING or (target < old_end and start < target_end):
            raise Errno("EINVAL")
    elif new_size <= old_size:  # Shrink it where it is.
        if new_size < old_size:
            sys_munmap(kernel, new_end, old_size - new_size)
        return start
    elif new_end <= USER_END and not memory.overlapping(old_end, new_end):  # Grow it where it is.
        memory.map(old_end, new_end, region.access, region.name)
        return start
    elif flags & MREMAP_MAYMOVE:
        target = _find_free_range(kernel, new_size)
    else:
        raise Errno("ENOMEM")

    _require_room_for_region(memory)
    kernel.shared.release(target, target + new_size)
    memory.map(target, target + new_size, region.access, region.name)
    if region.access:
        _copy_pages(memory, start, target, kept_size)
    sys_munmap(kernel, start, old_size)
    return target


def _copy_pages(memory: Memory, source: int, target: int, size: int) -> None:
    """The target is newly mapped, so pages of zeros are skipped, and cost nothing in an event."""
    for distance in range(0, size, PAGE):
        page = memory.read(source + distance, PAGE)
        if page != ZERO_PAGE:
            memory.store(target + distance, page)


@syscall
def sys_madvise(kernel: Kernel, address: int, size: int, advice: int) -> int:
    """Only MADV_DONTNEED has an effect that a program can see: it zeroes anonymous memory."""
    memory = kernel.memory
    start, end = _page_range(address, size, error_if_too_high="EINVAL")
    _require_mapped(memory, start, end)
    if size and unsigned_int(advice) == MADV_DONTNEED:
        for region in memory.overlapping(start, end):
            if region.name in (ANONYMOUS, HEAP):
                memory.map(
                    max(region.start, start), min(region.end, end), region.access, region.name
                )
    return 0


@syscall
def sys_msync(kernel: Kernel, address: int, size: int) -> int:
    start, end = _page_range(address, size, error_if_too_high="ENOMEM")
    _require_mapped(kernel.memory, start, end)
    kernel.shared.write_back(kernel.shared.between(start, end))
    return 0


@syscall_for("mlock", "munlock")
def succeed_if_mapped(kernel: Kernel, address: int, size: int) -> int:
    start = page_down(address)
    start, end = _page_range(start, address + size - start, error_if_too_high="ENOMEM")
    _require_mapped(kernel.memory, start, end)
    return 0
