"""From a name in guest memory to a path that the sandbox allows."""

from __future__ import annotations

import os
import sys

from harness.linux.devices import open_device
from harness.linux.disk import Folder, Named, kind_of, status_of
from harness.linux.files import O_PATH, S_IFDIR, S_IFMT, Status
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.linux.sandbox import CHANGE, LOOK, Refusal, is_made_up
from harness.machine.registers import signed

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000
PATH_MAX = 4096


def read_name(kernel: Kernel, address: int, may_be_empty: int = False) -> str:
    name = kernel.memory.string(address, PATH_MAX)
    if len(name) == PATH_MAX:
        raise Errno("ENAMETOOLONG")
    if not (name or may_be_empty):
        raise Errno("ENOENT")
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


def locate(kernel: Kernel, folder: int, name: str, want: int, follow: bool = True) -> str:
    """`folder` is a descriptor, or AT_FDCWD. The path may be one that the kernel makes up."""
    start = kernel.files.folder
    if signed(folder, 32) != AT_FDCWD and not name.startswith("/"):
        file = kernel.files[folder]
        if not isinstance(file, Named) or file.status().mode & S_IFMT != S_IFDIR:
            raise Errno("ENOTDIR")
        start = file.path
    slash = name.endswith("/")
    try:
        path = kernel.files.sandbox.resolve(start, name, want, follow or (slash and want != CHANGE))
    except Refusal:
        if kernel.loading.pending:  # The dynamic loader is only looking around.
            raise Errno("ENOENT") from None
        raise
    if slash and (is_made_up(path) or kind_of(path) not in (0, S_IFDIR)):
        raise Errno("ENOTDIR")
    return path


def on_disk(kernel: Kernel, folder: int, address: int, want: int, follow: bool = True) -> str:
    path = locate(kernel, folder, read_name(kernel, address), want, follow)
    if is_made_up(path):
        raise Errno("EACCES")
    return path


def status_at(kernel: Kernel, folder: int, address: int, flags: int) -> Status:
    empty = flags & AT_EMPTY_PATH
    name = "" if empty and not address else read_name(kernel, address, empty)
    if not name and signed(folder, 32) != AT_FDCWD:
        return kernel.files[folder].status()
    path = locate(kernel, folder, name or ".", LOOK, not flags & AT_SYMLINK_NOFOLLOW)
    if is_made_up(path):
        return open_device(kernel, path, O_PATH).status()
    return status_of(os.lstat(path))


def listing(kernel: Kernel, descriptor: int) -> Folder:
    """The guest may have put something else in its place since it was opened."""
    file = kernel.files.reader(descriptor)
    if not isinstance(file, Folder):
        raise Errno("ENOTDIR")
    if locate(kernel, AT_FDCWD, file.path, LOOK) != file.path:
        raise Errno("ENOENT")
    return file
