"""Steers a program's dynamic loader to the libraries that the harness found for it.

`binary/libraries.py` has chosen a file and an address for each library. The kernel gives the
loader that file whichever folder it tries, and maps it at that address.
"""

from __future__ import annotations

import posixpath

from harness.binary.elf import Image, page_down
from harness.linux.files import O_LARGEFILE, O_RDONLY, File

#: glibc's loader first tries these subfolders, for builds of a library that suit the CPU.
_CPU_FOLDERS = frozenset({"glibc-hwcaps", "tls", "haswell", "avx512_1", "x86_64"})
PROT_NONE = 0


class LibraryLoading:
    """How far the loader has come through the program's libraries."""

    def __init__(self, image: Image) -> None:
        # The first of `image.libraries` is the loader itself, which the kernel has mapped.
        self.unopened = {library.name: library for library in image.libraries[1:]}
        self._awaiting_address: tuple[File, Image] | None = None

    def open(self, name: str) -> File | None:
        """If a path ends in the name of a library that is still to be loaded, open that library."""
        folder, file_name = posixpath.split(name)
        last_folders = folder.split("/")[-2:]
        if file_name not in self.unopened or _CPU_FOLDERS.intersection(last_folders):
            return None
        from harness.linux.disk import DiskFile

        library = self.unopened.pop(file_name)
        file = DiskFile(str(library.path), O_RDONLY | O_LARGEFILE)
        self._awaiting_address = file, library
        return file

    def address_for(self, file: File | None, protection: int) -> int | None:
        """The library's address, if this mmap reserves the space for the library just opened.

        The loader reserves it by mapping the file or, if it must align the address, by mapping
        anonymous memory with no access.
        """
        if self._awaiting_address is None:
            return None
        library_file, library = self._awaiting_address
        if file is not library_file and protection != PROT_NONE:
            return None
        self._awaiting_address = None
        start, _ = library.extent
        return page_down(start)
