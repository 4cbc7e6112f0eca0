"""Helps the dynamic loader to the libraries that were found for the program, and to no others."""

from __future__ import annotations

import posixpath

from harness.binary.elf import PAGE, Image
from harness.linux.disk import DiskFile
from harness.linux.files import O_LARGEFILE, O_RDONLY, File

#: glibc's loader first tries these subfolders, for builds that suit the CPU.
_CPU_FOLDERS = frozenset({"glibc-hwcaps", "tls", "haswell", "avx512_1", "x86_64"})


class Loading:
    def __init__(self, image: Image) -> None:
        #: The libraries that the loader has yet to open. It is itself the first of the list.
        self.pending = {library.name: library for library in image.libraries[1:]}
        self._unplaced: tuple[File, Image] | None = None

    def open(self, name: str) -> File | None:
        """The library that the loader means by a name, in whichever folder it looks first."""
        folder, file_name = posixpath.split(name)
        if file_name not in self.pending or _CPU_FOLDERS.intersection(folder.split("/")[-2:]):
            return None
        library = self.pending.pop(file_name)
        file = DiskFile(str(library.path), O_RDONLY | O_LARGEFILE, 0)
        self._unplaced = file, library
        return file

    def address_for(self, file: File | None, protection: int) -> int | None:
        """Where a mapping must go, if it is the one that makes room for the library just opened.

        The loader maps either the file or, where it has to align that, memory with no access.
        """
        if self._unplaced is None or not (file is self._unplaced[0] or protection == 0):
            return None
        library, self._unplaced = self._unplaced[1], None
        return library.extent[0] & -PAGE
