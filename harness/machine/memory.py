"""The address space: regions, checked access from Python, and snapshots."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.errors import Error
from harness.machine.engine import Engine
from harness.machine.paging import CHUNK, CHUNK_SHIFT, Paging, pages_of, pieces
from harness.machine.private_memory import PrivateMemory
from harness.machine.writable_code import WritableCode

USER_END = 0x7FFF_FFFF_F000
DEFAULT_LIMIT = 1 << 30
ZERO_PAGE = bytes(PAGE)

#: A change that Python made: the name of a method of `Memory`, then its arguments.
Effect = tuple[Any, ...]


class BadAddress(Error):
    """Python tried to use guest memory that is not mapped, or does not allow that access."""

    def __init__(self, address: int) -> None:
        super().__init__(f"the program has no such memory at {address:#x}")
        self.address = address


class OutOfMemory(Error):
    """The address space would grow past its limit."""


class Region(NamedTuple):
    """Whole pages with the same protection: a line of /proc/self/maps."""

    start: int
    end: int
    access: int
    name: str


_NOWHERE = Region(0, -1, 0, "")


class MemorySnapshot(NamedTuple):
    regions: list[Region]
    pages: dict[int, bytes]  # those not listed are zero


class Memory:
    """The program's memory."""

    def __init__(self, engine: Engine, limit: int) -> None:
        self.paging = Paging(engine)
        self.private = PrivateMemory(self.paging)
        self.writable_code = WritableCode(self.paging)
        self._chunks = self.paging.chunks
        self.limit = limit
        self.regions: list[Region] = []  # sorted; replaced, never changed in place
        self._starts: list[int] = []  # of the regions
        self.fixed_code: list[Region] = []  # executable, and not writable
        self._has_writable_code = False
        self._last_read = _NOWHERE  # a readable region, to spare `read` a search
        self._saved: dict[int, bytes] = {}  # the pages as of the last snapshot or restore
        self._changed: set[int] = set()  # pages changed since; dirty bits mark the rest
        self.journal: list[Effect] | None = None  # if a list, changes made from Python go in it
        #: Each is given the address and size of a write from Python.
        self.write_listeners: list[Callable[[int, int], None]] = []
        #: Each is called when code has changed, or executable memory has been mapped or unmapped.
        self.code_listeners: list[Callable[[], None]] = []
        #: Each is given pages that the CPU has written.
        self.dirty_listeners: list[Callable[[list[int]], None]] = []

    def region(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address) - 1
        return self.regions[index] if index >= 0 and address < self.regions[index].end else None

    def reach(self, address: int, size: int, access: int = READ) -> int:
        """How many of these bytes, counting from the first, allow this access."""
        at, regions = address, self.regions
        index = bisect_right(self._starts, address) - 1
        while 0 <= index < len(regions):
            start, end, allowed, _ = regions[index]
            if not (start <= at < end and allowed & access):
                break
            if end - address >= size:
                return size
            at, index = end, index + 1
        return at - address

    def allows(self, address: int, access: int) -> bool:
        """Whether the byte at this address may be used so."""
        return self.reach(address, 1, access) == 1

    def will_run(self, address: int, size: int) -> bool:
        """Take note of code that is being translated. Returns whether it is volatile."""
        if not self._has_writable_code:
            return False
        writable = {page for page in pages_of(address, size) if self.allows(page, WRITE)}
        code = self.writable_code
        code.being_translated |= writable - code.volatile - code.protected
        return not writable.isdisjoint(code.volatile)

    def require(self, address: int, size: int, access: int) -> None:
        """Raise `BadAddress` unless all of these bytes allow the access."""
        reach = self.reach(address, size, access)
        if reach < size:
            raise BadAddress(address + reach)

    def read(self, address: int, size: int) -> bytes:
        if not self._last_read.start <= address <= self._last_read.end - size:
            self.require(address, size, READ)
            if size:
                self._last_read = self.region(address) or _NOWHERE
        return self.raw_read(address, size)

    def raw_read(self, address: int, size: int) -> bytes:
        """Read mapped memory, whatever its protection."""
        offset = address % CHUNK
        if 0 < size <= CHUNK - offset:
            return self._chunks[address >> CHUNK_SHIFT].data[offset : offset + size].tobytes()
        return b"".join(self.view(at, length) for at, _, length in pieces(address, address + size))

    def raw_write(self, address: int, data: bytes) -> None:
        """Write mapped memory, whatever its protection. No snapshot or listener notices."""
        offset = address % CHUNK
        if len(data) <= CHUNK - offset:
            self._chunks[address >> CHUNK_SHIFT].data[offset : offset + len(data)] = data
        else:
            for at, _, size in pieces(address, address + len(data)):
                self.view(at, size)[:] = data[at - address : at - address + size]

    def fetch(self, address: int, size: int) -> bytes:
        """As many of the bytes as can be executed."""
        return self.raw_read(address, self.reach(address, size, EXECUTE))

    def peek(self, address: int, size: int) -> bytes:
        """As many of the bytes as can be read."""
        return self.read(address, self.reach(address, size))

    def word(self, address: int) -> int:
        """The unsigned quadword at an address."""
        return int.from_bytes(self.read(address, 8), "little")

    def string(self, address: int, limit: int) -> bytes:
        """Up to the first zero byte, or `limit` bytes if there is none."""
        data = self.peek(address, limit)
        text, zero, _ = data.partition(b"\0")
        if not zero and len(data) < limit:
            raise BadAddress(address + len(data))
        return text

    def write(self, address: int, data: bytes) -> None:
        self.require(address, len(data), WRITE)
        self.store(address, data)

    def store(self, address: int, data: bytes) -> None:
        """Write whatever the protection, as a loader or a debugger does."""
        end = address + len(data)
        if not data:
            return
        self.raw_write(address, data)
        self._changed.update(range(address & -PAGE, end, PAGE))
        if self.journal is not None:
            self.journal.append(("store", address, data))
        for region in self.fixed_code:
            if region.start < end and address < region.end:
                self._code_changed()
        writable_code = self.writable_code
        if writable_code.protected and writable_code.note_write(pages_of(address, len(data))):
            self._code_changed()
        for listener in self.write_listeners:
            listener(address, len(data))

    def view(self, address: int, size: int) -> memoryview:
        """The bytes themselves, which must not cross a multiple of 2 MiB. Nothing is checked,
        and snapshots do not notice a write."""
        offset = address % CHUNK
        return self._chunks[address >> CHUNK_SHIFT].data[offset : offset + size]

    def map(self, start: int, end: int, access: int, name: str) -> None:
        """Put zeroed pages here, in place of whatever there was."""
        self._rearrange(start, end, [Region(start, end, access, name)])
        self._zero(start, end)
        self._record("map", start, end, access, name)

    def unmap(self, start: int, end: int) -> None:
        self._rearrange(start, end, [])
        self._zero(start, end)
        self._record("unmap", start, end)

    def protect(self, start: int, end: int, access: int) -> None:
        """Change the protection of whatever is mapped here."""
        inside = [
            Region(max(start, region.start), min(end, region.end), access, region.name)
            for region in self.overlapping(start, end)
        ]
        self._rearrange(start, end, inside)
        self._record("protect", start, end, access)

    def overlapping(self, start: int, end: int) -> list[Region]:
        return [region for region in self.regions if region.start < end and start < region.end]

    def _record(self, *effect: object) -> None:
        if self.journal is not None:
            self.journal.append(effect)

    def _rearrange(self, start: int, end: int, inside: list[Region]) -> None:
        """Replace whatever lies between two addresses with these regions."""
        old = self.overlapping(start, end)
        before = [region for region in self.regions if region.end <= start]
        after = [region for region in self.regions if region.start >= end]
        if old and old[0].start < start:
            before.append(old[0]._replace(end=start))
        if old and old[-1].end > end:
            after.insert(0, old[-1]._replace(start=end))
        regions = before
        for region in inside + after:
            if regions and _can_merge(regions[-1], region):
                region = region._replace(start=regions.pop().start)
            regions.append(region)
        if any(region.access for region in inside):
            self._check_limit(regions)
        self.collect_dirty(start, end)
        self._set_regions(regions, old, inside, start, end)

    def _check_limit(self, regions: list[Region]) -> None:
        used = sum(region.end - region.start for region in regions if region.access)
        # Scattered pages cost a chunk and a page table each, so chunks are limited too.
        most_chunks = 4 * self.limit // CHUNK + 256
        if used > self.limit or len(self._chunks) > most_chunks:
            raise OutOfMemory(f"the program needs more than {self.limit >> 20} MiB of memory")

    def _set_regions(
        self, regions: list[Region], old: list[Region], new: list[Region], start: int, end: int
    ) -> None:
        """Adopt `regions`, in which `new` has replaced `old` between `start` and `end`."""
        self.regions, self._starts = regions, [region.start for region in regions]
        self._last_read = _NOWHERE
        code = [region for region in regions if region.access & EXECUTE]
        self.fixed_code = [region for region in code if not region.access & WRITE]
        self._has_writable_code = len(code) > len(self.fixed_code)
        if any(region.access & EXECUTE for region in old + new):
            self.writable_code.forget()
            self._code_changed()
        for region in old:
            self.paging.set_access(max(start, region.start), min(end, region.end), 0)
        for region in new:
            # Writable code becomes executable only when it is run: see `writable_code.py`.
            access = region.access & ~EXECUTE if region.access & WRITE else region.access
            self.paging.set_access(region.start, region.end, access)

    def _code_changed(self) -> None:
        for listener in self.code_listeners:
            listener()

    def _zero(self, start: int, end: int) -> None:
        """Only the pages that have ever been written need it, and the range may be huge."""
        changed, saved = self._changed, self._saved
        in_range = range(start, end, PAGE)
        candidates = in_range if len(in_range) < len(changed) + len(saved) else [*changed, *saved]
        for page in candidates:
            if start <= page < end and (page in changed or page in saved):
                self.view(page, PAGE)[:] = ZERO_PAGE
                changed.add(page)

    def note_changed(self, pages: range) -> None:
        """Python has written to these pages through a view."""
        self._changed.update(pages)

    def collect_dirty(self, start: int, end: int) -> None:
        """Take note of the pages that the CPU has written here, and tell `dirty_listeners`."""
        pages = self.paging.take_dirty(start, end)
        self._changed.update(pages)
        for listener in self.dirty_listeners:
            listener(pages)

    def _collect_all_dirty(self) -> None:
        self.collect_dirty(0, USER_END)
        for area in self.private.saved:
            self._changed.update(self.paging.take_dirty(area.start, area.stop))

    # These two methods empty `_changed` last, so that Ctrl-C in the middle of them loses no page.

    def snapshot(self) -> MemorySnapshot:
        """Only the pages that have changed are copied. The rest are shared with the last one."""
        self._collect_all_dirty()
        if self._changed:
            copies = {page: self.view(page, PAGE).tobytes() for page in self._changed}
            self._saved = self._saved | copies
            self._changed = set()
        return MemorySnapshot(self.regions, self._saved)

    def restore(self, snapshot: MemorySnapshot) -> None:
        """Only the pages that differ from the snapshot's are written."""
        self._collect_all_dirty()
        changed, saved, pages = self._changed, self._saved, snapshot.pages
        if pages is not saved:
            changed.update(p for p in saved.keys() | pages if saved.get(p) is not pages.get(p))
        if snapshot.regions != self.regions:
            old, new = set(self.regions), set(snapshot.regions)
            self._set_regions(snapshot.regions, [*old - new], [*new - old], 0, USER_END)
        for page in changed:
            # Another machine's snapshot may hold the memory of instruments that this one lacks.
            if page < USER_END or any(page in area for area in self.private.saved):
                offset = page % CHUNK
                self.paging.chunk(page).data[offset : offset + PAGE] = pages.get(page, ZERO_PAGE)
        in_code = (code.start <= page < code.end for code in self.fixed_code for page in changed)
        if self.writable_code.note_write(changed) or any(in_code):
            self._code_changed()
        self._saved, self._changed = pages, set()


def _can_merge(first: Region, second: Region) -> bool:
    return first.end == second.start and first.access == second.access and first.name == second.name
