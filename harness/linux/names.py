"""From a file name in guest memory to a path on the host that the sandbox allows.

As in the `openat` family, a relative name starts from `folder`, which is a descriptor or AT_FDCWD.
"""

from __future__ import annotations

import os
import sys

from harness.linux.calls import signed_int
from harness.linux.devices import open_device
from harness.linux.disk import Folder, NamedFile, file_type, guest_status
from harness.linux.files import O_PATH, S_IFDIR, Status
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.linux.sandbox import Access, Refusal, is_virtual

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000
PATH_MAX = 4096


def read_name(kernel: Kernel, address: int, *, may_be_empty: bool = False) -> str:
    name = kernel.memory.string(address, PATH_MAX)
    if len(name) == PATH_MAX:
        raise Errno("ENAMETOOLONG")
    if not name and not may_be_empty:
        raise Errno("ENOENT")
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


def locate(kernel: Kernel, folder: int, name: str, access: Access, *, follow: bool = True) -> str:
    """The path that a name means, which may be a virtual one such as /dev/null.

    `follow` says whether to follow a symbolic link in the last component.
    """
    start = kernel.files.current_folder
    if signed_int(folder) != AT_FDCWD and not name.startswith("/"):
        file = kernel.files[folder]
        if not isinstance(file, NamedFile) or file.status().file_type != S_IFDIR:
            raise Errno("ENOTDIR")
        start = file.path
    must_be_folder = name.endswith("/")
    if must_be_folder and access != Access.CREATE_OR_REMOVE:
        follow = True
    try:
        path = kernel.files.sandbox.resolve(start, name, access, follow=follow)
    except Refusal:
        if kernel.loading.unopened:  # The dynamic loader is searching; the user need not hear.
            raise Errno("ENOENT") from None
        raise
    if must_be_folder and (is_virtual(path) or file_type(path) not in (None, S_IFDIR)):
        raise Errno("ENOTDIR")
    return path


def disk_path(
    kernel: Kernel, folder: int, name_address: int, access: Access, *, follow: bool = True
) -> str:
    """Like `locate`, for a name in guest memory and a call that cannot work on a virtual path."""
    path = locate(kernel, folder, read_name(kernel, name_address), access, follow=follow)
    if is_virtual(path):
        raise Errno("EACCES")
    return path


def status_at(kernel: Kernel, folder: int, name_address: int, flags: int) -> Status:
    """The status of a file, given the arguments of `fstatat`."""
    may_be_empty = bool(flags & AT_EMPTY_PATH)
    if may_be_empty and not name_address:
        name = ""
    else:
        name = read_name(kernel, name_address, may_be_empty=may_be_empty)
    if not name and signed_int(folder) != AT_FDCWD:
        return kernel.files[folder].status()
    follow = not flags & AT_SYMLINK_NOFOLLOW
    path = locate(kernel, folder, name or ".", Access.STAT, follow=follow)
    if is_virtual(path):
        return open_device(kernel, path, O_PATH).status()
    return guest_status(os.lstat(path))


def folder_to_list(kernel: Kernel, descriptor: int) -> Folder:
    """An open folder. Its path is checked again, as the guest may since have put a link there."""
    file = kernel.files.for_reading(descriptor)
    if not isinstance(file, Folder):
        raise Errno("ENOTDIR")
    if locate(kernel, AT_FDCWD, file.path, Access.STAT) != file.path:
        raise Errno("ENOENT")
    return file
