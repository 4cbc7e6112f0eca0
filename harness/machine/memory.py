"""The address space: regions, checked access from Python, and snapshots."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.errors import Error
from harness.machine.engine import Engine
from harness.machine.paging import CHUNK, CHUNK_SHIFT, Paging, pieces
from harness.machine.private_memory import PrivateMemory
from harness.machine.writable_code import WritableCode, pages_of

USER_END = 0x7FFF_FFFF_F000
DEFAULT_LIMIT = 1 << 30
ZERO_PAGE = bytes(PAGE)

Effect = tuple[Any, ...]  # the name of a method, then its arguments


class BadAddress(Error):
    """Python reached for guest memory that is not there, or may not be used so."""

    def __init__(self, address: int) -> None:
        super().__init__(f"the program has no such memory at {address:#x}")
        self.address = address


class OutOfMemory(Error):
    """The address space would grow past its limit."""


class Region(NamedTuple):
    start: int
    end: int
    access: int
    name: str


_NOWHERE = Region(0, -1, 0, "")


class MemorySnapshot(NamedTuple):
    regions: list[Region]
    pages: dict[int, bytes]  # those not listed are zero


class Memory:
    def __init__(self, engine: Engine, limit: int) -> None:
        self.paging = Paging(engine)
        self.private = PrivateMemory(self.paging)
        self.writable_code = WritableCode(self.paging)
        self._chunks = self.paging.chunks
        self.limit = limit
        self.regions: list[Region] = []  # sorted; replaced, never changed in place
        self._starts: list[int] = []
        self.fixed_code: list[Region] = []  # executable, and not writable
        self._code_regions = 0
        self._last_read = _NOWHERE
        self._saved: dict[int, bytes] = {}  # the pages as of the last snapshot or restore
        self._changed: set[int] = set()  # since then, apart from those with a dirty bit
        self.journal: list[Effect] | None = None  # if a list, changes made from Python go in it
        self.write_listeners: list[Callable[[int, int], None]] = []
        #: Each is told when code has changed, or where there is code.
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
        """Take note of code that is being translated. Returns whether it can change unnoticed."""
        if len(self.fixed_code) == self._code_regions:
            return False
        writable = {page for page in pages_of(address, size) if self.reach(page, 1, WRITE)}
        code = self.writable_code
        code.being_translated |= writable - code.volatile - code.protected
        return not writable.isdisjoint(code.volatile)

    def require(self, address: int, size: int, access: int) -> None:
        reach = self.reach(address, size, access)
        if reach < size:
            raise BadAddress(address + reach)

    def read(self, address: int, size: int) -> bytes:
        if not self._last_read.start <= address <= self._last_read.end - size:
            self.require(address, size, READ)
            self._last_read = (size and self.region(address)) or _NOWHERE
        return self.raw_read(address, size)

    def raw_read(self, address: int, size: int) -> bytes:
        """Nothing is checked."""
        offset = address & CHUNK - 1
        if 0 < size <= CHUNK - offset:
            return self._chunks[address >> CHUNK_SHIFT].data[offset : offset + size].tobytes()
        return b"".join(self.view(at, length) for at, _, length in pieces(address, address + size))

    def raw_write(self, address: int, data: bytes) -> None:
        """Nothing is checked, and nobody is told."""
        offset = address & CHUNK - 1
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
        if self.writable_code.protected and self.writable_code.note_write(
            pages_of(address, len(data))
        ):
            self._code_changed()
        for listener in self.write_listeners:
            listener(address, len(data))

    def view(self, address: int, size: int) -> memoryview:
        """The bytes themselves, which must not cross a multiple of 2 MiB. Nothing is checked,
        and snapshots do not notice a write."""
        offset = address & CHUNK - 1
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
        old = self.overlapping(start, end)
        before = [region for region in self.regions if region.end <= start]
        after = [region for region in self.regions if region.start >= end]
        before += [region._replace(end=start) for region in old[:1] if region.start < start]
        after[:0] = [region._replace(start=end) for region in old[-1:] if region.end > end]
        regions = before
        for region in inside + after:
            if regions and regions[-1].end == region.start and regions[-1][2:] == region[2:]:
                region = region._replace(start=regions.pop().start)
            regions.append(region)
        if any(region.access for region in inside):
            # Scattered pages cost a page table each, so those are limited too.
            used = sum(region.end - region.start for region in regions if region.access)
            if used > self.limit or len(self._chunks) > 4 * self.limit // CHUNK + 256:
                raise OutOfMemory(f"the program needs more than {self.limit >> 20} MiB of memory")
        self.collect_dirty(start, end)
        self._set_regions(regions, old, inside, start, end)

    def _set_regions(
        self, regions: list[Region], old: list[Region], new: list[Region], start: int, end: int
    ) -> None:
        self.regions, self._starts = regions, [region.start for region in regions]
        self._last_read = _NOWHERE
        self._code_regions = sum(1 for region in regions if region.access & EXECUTE)
        self.fixed_code = [each for each in regions if each.access & (EXECUTE | WRITE) == EXECUTE]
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
        few = (end - start) // PAGE < len(self._changed) + len(self._saved)
        for page in range(start, end, PAGE) if few else [*self._changed, *self._saved]:
            if start <= page < end and (page in self._changed or page in self._saved):
                self.view(page, PAGE)[:] = ZERO_PAGE
                self._changed.add(page)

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

    # These two forget `_changed` last, so that Ctrl-C in the middle of them loses no page.

    def snapshot(self) -> MemorySnapshot:
        """Copies only the pages that changed since the last one."""
        self._collect_all_dirty()
        if self._changed:
            copies = {page: self.view(page, PAGE).tobytes() for page in self._changed}
            self._saved = self._saved | copies
            self._changed = set()
        return MemorySnapshot(self.regions, self._saved)

    def restore(self, snapshot: MemorySnapshot) -> None:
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
                offset = page & CHUNK - 1
                self.paging.chunk(page).data[offset : offset + PAGE] = pages.get(page, ZERO_PAGE)
        in_code = (code.start <= page < code.end for code in self.fixed_code for page in changed)
        if self.writable_code.note_write(changed) or any(in_code):
            self._code_changed()
        self._saved, self._changed = pages, set()
