"""Shared mappings of files. Each is a copy, whose changed pages are written back."""

from __future__ import annotations

from typing import NamedTuple

from harness.binary.elf import PAGE
from harness.linux.disk import HostFile
from harness.linux.files import positioned
from harness.machine.memory import Memory


class SharedPage(NamedTuple):
    file: HostFile
    offset: int
    original: bytes


class SharedPages:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.pages: dict[int, SharedPage] = {}

    def add(self, start: int, file: HostFile, offset: int, data: bytes) -> None:
        for at in range(0, len(data), PAGE):
            self.pages[start + at] = SharedPage(file, offset + at, data[at : at + PAGE])

    def within(self, start: int, end: int) -> list[int]:
        return [address for address in self.pages if start <= address < end]

    def write_back(self, start: int, end: int) -> None:
        for address in self.within(start, end):
            file, offset, original = page = self.pages[address]
            data = self._memory.view(address, len(original)).tobytes()
            if data != original:
                self.pages[address] = page._replace(original=data)
                with positioned(file, offset):
                    file.write(data[: max(0, file.status().size - offset)])

    def release(self, start: int, end: int) -> None:
        """Before the pages are unmapped or replaced."""
        self.write_back(start, end)
        for address in self.within(start, end):
            del self.pages[address]
