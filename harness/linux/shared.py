"""Shared mappings of files (MAP_SHARED).

The guest's memory holds a copy of the file. The two are brought into step whenever the guest could
tell that they differ: when it reads or writes that part of the file, maps it again, unmaps it,
calls `msync`, or ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.binary.elf import PAGE
from harness.linux.files import O_ACCMODE, O_RDWR, S_IFREG, File, at_offset
from harness.machine.memory import Memory

Identity = tuple[int, int]  # of a file; see `Status.identity`


class SharedPage(NamedTuple):
    file: File
    identity: Identity
    offset: int
    on_disk: bytes  # the file's bytes here, as last read or written; short at the file's end


class SharedPages:
    """All the pages of the process's shared mappings."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.pages: dict[int, SharedPage] = {}  # by address
        #: The addresses at which each page of a file is mapped, by its identity and offset.
        self._addresses: dict[tuple[Identity, int], tuple[int, ...]] = {}
        self._identities: set[Identity] = set()  # of the files that have been mapped

    def add(self, start: int, size: int, file: File, offset: int, data: bytes) -> None:
        """Take note of a new mapping. `data` is as much of it as the file holds."""
        identity = file.status().identity
        self._identities.add(identity)
        for distance in range(0, size, PAGE):
            on_disk = data[distance : distance + PAGE]
            self.pages[start + distance] = SharedPage(file, identity, offset + distance, on_disk)
            key = identity, offset + distance
            self._addresses[key] = (*self._addresses.get(key, ()), start + distance)

    def between(self, start: int, end: int) -> list[int]:
        """The addresses of the shared pages in a range of memory."""
        return [address for address in self.pages if start <= address < end]

    def is_mapped(self, file: File) -> bool:
        """Whether this file may have shared pages, through this descriptor or another."""
        if not self.pages:
            return False
        status = file.status()
        return status.file_type == S_IFREG and status.identity in self._identities

    def pages_of(self, file: File, offset: int = 0, size: int = 1 << 63) -> list[int]:
        """The addresses of the pages that map a range of a file, by default all of it."""
        if not self.is_mapped(file):
            return []
        identity = file.status().identity
        return [
            address
            for address, page in self.pages.items()
            if offset - PAGE < page.offset < offset + size and page.identity == identity
        ]

    @contextmanager
    def while_changing(self, file: File, offset: int, size: int) -> Iterator[None]:
        """Wraps a call that changes a range of a file, so that its mappings show the change."""
        addresses = self.pages_of(file, offset, size)
        self.write_back(addresses)
        yield
        self.reload(addresses)

    def write_back(self, addresses: list[int]) -> None:
        """Copy to the file what the guest has stored in these pages."""
        for address in addresses:
            page = self.pages[address]
            if page.file.flags & O_ACCMODE != O_RDWR:
                continue
            data = self._contents(address)
            if data != page.on_disk:
                self.pages[address] = page._replace(on_disk=data)
                size_in_file = max(0, page.file.status().size - page.offset)
                with at_offset(page.file, page.offset):
                    page.file.write(data[:size_in_file])
                self._update_other_mappings(address, page, data)

    def _update_other_mappings(self, written: int, page: SharedPage, data: bytes) -> None:
        """Copy a page that was written back to each unchanged page that maps the same bytes."""
        for address in self._addresses.get((page.identity, page.offset), ()):
            other = self.pages[address]
            if address != written and self._contents(address) == other.on_disk:
                self.pages[address] = other._replace(on_disk=data)
                self._memory.store(address, data)

    def _contents(self, address: int) -> bytes:
        """As much of a page in memory as lies within its file."""
        return self._memory.view(address, len(self.pages[address].on_disk)).tobytes()

    def reload(self, addresses: list[int]) -> None:
        """Copy the file's bytes into these pages, after the file has changed."""
        for address in addresses:
            page = self.pages[address]
            with at_offset(page.file, page.offset):
                data = page.file.read(PAGE, call_started=0)
            assert isinstance(data, bytes)
            if data != page.on_disk:
                self.pages[address] = page._replace(on_disk=data)
                self._memory.store(address, data.ljust(PAGE, b"\0"))

    def release(self, start: int, end: int) -> None:
        """Write back and forget the pages in a range, before it is unmapped or replaced."""
        addresses = self.between(start, end)
        self.write_back(addresses)
        for address in addresses:
            page = self.pages.pop(address)
            key = page.identity, page.offset
            self._addresses[key] = tuple(each for each in self._addresses[key] if each != address)
