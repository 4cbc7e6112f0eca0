"""Opening, making, moving and removing files, folders and links.

In a handler, a parameter whose name ends in `name` is the address of a string.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.linux.calls import signed_int, syscall
from harness.linux.devices import open_device
from harness.linux.disk import DiskFile, Folder, NamedFile, file_type, guest_status
from harness.linux.files import (
    O_ACCMODE,
    O_CLOEXEC,
    O_CREAT,
    O_DIRECTORY,
    O_EXCL,
    O_LARGEFILE,
    O_NOCTTY,
    O_NOFOLLOW,
    O_PATH,
    O_TMPFILE,
    O_TRUNC,
    O_WRONLY,
    S_IFDIR,
    S_IFLNK,
    S_IFREG,
    File,
)
from harness.linux.kernel import Kernel
from harness.linux.names import (
    AT_FDCWD,
    AT_REMOVEDIR,
    AT_SYMLINK_FOLLOW,
    disk_path,
    locate,
    read_name,
)
from harness.linux.numbers import Errno
from harness.linux.sandbox import WINDOWS, Access, Refusal, guest_name, is_virtual, is_within
from harness.linux.tty import TtyFile

RENAME_NOREPLACE = 1
_PERMISSION_BITS = 0o777
_KNOWN_FLAGS = O_TMPFILE | (O_TMPFILE - 1)  # It is the highest. Linux ignores the bits above it.
_FLAGS_WITH_O_PATH = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC  # Linux ignores the others.
_FLAGS_NOT_KEPT = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC  # by the open file


# The mode of a new file


def _umask(kernel: Kernel) -> int:
    files = kernel.files
    return files.sandbox.host_umask if files.umask is None else files.umask


@syscall
def sys_umask(kernel: Kernel, mask: int) -> int:
    previous = _umask(kernel)
    kernel.files.umask = mask & _PERMISSION_BITS
    return previous


def _after_umask(kernel: Kernel, mode: int) -> int:
    return mode & _PERMISSION_BITS & ~_umask(kernel)


def _undo_host_umask(kernel: Kernel, path: str, mode: int) -> None:
    """The host has applied its own umask to a new file, which may be stricter than the guest's."""
    if mode & kernel.files.sandbox.host_umask:
        os.chmod(path, mode)


# Opening


def _open(kernel: Kernel, folder: int, name: str, flags: int, mode: int) -> File:
    must_be_new = flags & O_CREAT and flags & O_EXCL
    writes = flags & (O_ACCMODE | O_TRUNC)
    kept_flags = flags & ~_FLAGS_NOT_KEPT
    if not writes and (library := kernel.loading.open(name)):
        return library
    follow = not (flags & O_NOFOLLOW or must_be_new)
    path = locate(kernel, folder, name, Access.WRITE if writes else Access.READ, follow=follow)
    if is_virtual(path):
        return open_device(kernel, path, kept_flags)

    found_type = file_type(path)
    if found_type is None:
        if not flags & O_CREAT:
            raise Errno("ENOENT")
    elif must_be_new:
        raise Errno("EEXIST")
    elif flags & O_DIRECTORY and found_type != S_IFDIR:
        raise Errno("ENOTDIR")
    if flags & O_PATH:
        return NamedFile(path, kept_flags & ~O_LARGEFILE)
    if found_type == S_IFDIR or name.endswith("/"):
        if writes or flags & O_CREAT:
            raise Errno("EISDIR")
        return Folder(path, kept_flags)
    if found_type == S_IFLNK:
        raise Errno("ELOOP")
    if found_type not in (None, S_IFREG):
        raise Refusal(f"the program may not open {name}: it is a FIFO, a socket or a device")

    if found_type is None:
        kernel.files.sandbox.check(path, Access.CREATE_OR_REMOVE, name)
        kernel.quota.add_name()
    mode = _after_umask(kernel, mode)
    file = DiskFile(path, flags, mode, kernel.quota)
    file.flags = kept_flags
    if found_type is None:
        _undo_host_umask(kernel, path, mode)
    elif flags & O_TRUNC:
        kernel.shared.reload(kernel.shared.pages_of(file))
    return file


@syscall
def sys_openat(kernel: Kernel, folder: int, name: int, flags: int, mode: int) -> int:
    flags &= _FLAGS_WITH_O_PATH if flags & O_PATH else _KNOWN_FLAGS
    if flags & O_TMPFILE:
        raise Errno("EOPNOTSUPP")
    if flags & O_CREAT and flags & O_DIRECTORY:
        raise Errno("EINVAL")
    text = read_name(kernel, name)
    descriptor = kernel.files.lowest_free()  # This must fail before any file is made.
    file = _open(kernel, folder, text, flags | O_LARGEFILE, mode)
    return kernel.files.install(descriptor, file, close_on_exec=bool(flags & O_CLOEXEC))


@syscall
def sys_open(kernel: Kernel, name: int, flags: int, mode: int) -> int:
    return sys_openat(kernel, AT_FDCWD, name, flags, mode)


@syscall
def sys_creat(kernel: Kernel, name: int, mode: int) -> int:
    return sys_open(kernel, name, O_WRONLY | O_CREAT | O_TRUNC, mode)


# Making folders and links


def _path_to_create(kernel: Kernel, folder: int, name_address: int) -> str:
    """The path for a new folder or link. As on Linux, EEXIST takes precedence over EACCES."""
    name = read_name(kernel, name_address).rstrip("/") or "/"
    try:
        path = locate(kernel, folder, name, Access.STAT, follow=False)
        exists = not is_virtual(path) and file_type(path) is not None
    except Refusal:
        exists = False
    if exists:
        raise Errno("EEXIST")
    path = disk_path(kernel, folder, name_address, Access.CREATE_OR_REMOVE, follow=False)
    kernel.quota.add_name()
    return path


def _make_symlink(kernel: Kernel, target: str, path: str) -> None:
    kernel.files.sandbox.check_link(os.path.dirname(path), target)
    os.symlink(target, path)


@syscall
def sys_mkdirat(kernel: Kernel, folder: int, name: int, mode: int) -> int:
    path, mode = _path_to_create(kernel, folder, name), _after_umask(kernel, mode)
    os.mkdir(path, mode)
    _undo_host_umask(kernel, path, mode)
    return 0


@syscall
def sys_mkdir(kernel: Kernel, name: int, mode: int) -> int:
    return sys_mkdirat(kernel, AT_FDCWD, name, mode)


@syscall
def sys_linkat(
    kernel: Kernel, old_folder: int, old_name: int, new_folder: int, new_name: int, flags: int
) -> int:
    """The new name is a way to write to the file, so the old name must be writable too."""
    follow = bool(flags & AT_SYMLINK_FOLLOW)
    old = disk_path(kernel, old_folder, old_name, Access.WRITE, follow=follow)
    new = _path_to_create(kernel, new_folder, new_name)
    if file_type(old) == S_IFLNK:  # Some hosts would make a hard link to the link's target.
        _make_symlink(kernel, os.readlink(old), new)
    else:
        os.link(old, new)
    return 0


@syscall
def sys_link(kernel: Kernel, old_name: int, new_name: int) -> int:
    return sys_linkat(kernel, AT_FDCWD, old_name, AT_FDCWD, new_name, flags=0)


@syscall
def sys_symlinkat(kernel: Kernel, target_name: int, folder: int, name: int) -> int:
    _make_symlink(kernel, read_name(kernel, target_name), _path_to_create(kernel, folder, name))
    return 0


@syscall
def sys_symlink(kernel: Kernel, target_name: int, name: int) -> int:
    return sys_symlinkat(kernel, target_name, AT_FDCWD, name)


# Removing and renaming


def _path_to_remove(kernel: Kernel, folder: int, name_address: int, *, error_for_dots: str) -> str:
    """The path for a name that is to be removed or replaced. It may not end in `.` or `..`."""
    last_component = read_name(kernel, name_address).rstrip("/").rpartition("/")[2]
    if last_component in (".", ".."):
        raise Errno(error_for_dots)
    return disk_path(kernel, folder, name_address, Access.CREATE_OR_REMOVE, follow=False)


def _is_open(kernel: Kernel, inode: int) -> bool:
    """Whether a descriptor or a shared mapping refers to a file."""
    files = {*kernel.files.table.values(), *(page.file for page in kernel.shared.pages.values())}
    return any(isinstance(file, DiskFile) and file.status().inode == inode for file in files)


@contextmanager
def _removing(kernel: Kernel, path: str) -> Iterator[None]:
    """Wraps the host's call that removes or replaces a path, and gives its quota back."""
    status = guest_status(os.lstat(path)) if file_type(path) else None
    if WINDOWS and status and status.file_type == S_IFREG:
        os.chmod(path, 0o666)  # Windows refuses to remove a read-only file.
    yield
    if status:
        kernel.quota.remove_name(status, is_open=_is_open(kernel, status.inode))


@syscall
def sys_unlinkat(kernel: Kernel, folder: int, name: int, flags: int) -> int:
    if signed_int(flags) & ~AT_REMOVEDIR:
        raise Errno("EINVAL")
    if flags & AT_REMOVEDIR:
        path = _path_to_remove(kernel, folder, name, error_for_dots="EINVAL")
        if file_type(path) not in (None, S_IFDIR):
            raise Errno("ENOTDIR")
        with _removing(kernel, path):
            os.rmdir(path)
    else:
        path = _path_to_remove(kernel, folder, name, error_for_dots="EISDIR")
        if file_type(path) == S_IFDIR:
            raise Errno("EISDIR")
        with _removing(kernel, path):
            os.unlink(path)
    return 0


@syscall
def sys_unlink(kernel: Kernel, name: int) -> int:
    return sys_unlinkat(kernel, AT_FDCWD, name, flags=0)


@syscall
def sys_rmdir(kernel: Kernel, name: int) -> int:
    return sys_unlinkat(kernel, AT_FDCWD, name, AT_REMOVEDIR)


@syscall
def sys_renameat2(
    kernel: Kernel, old_folder: int, old_name: int, new_folder: int, new_name: int, flags: int
) -> int:
    if signed_int(flags) & ~RENAME_NOREPLACE:
        raise Errno("EINVAL")
    old = _path_to_remove(kernel, old_folder, old_name, error_for_dots="EBUSY")
    new = _path_to_remove(kernel, new_folder, new_name, error_for_dots="EBUSY")
    moved_type, replaced_type = file_type(old), file_type(new)
    if moved_type is None:
        raise Errno("ENOENT")
    if replaced_type is not None:
        if flags & RENAME_NOREPLACE:
            raise Errno("EEXIST")
        if moved_type == S_IFDIR and replaced_type != S_IFDIR:
            raise Errno("ENOTDIR")
        if moved_type != S_IFDIR and replaced_type == S_IFDIR:
            raise Errno("EISDIR")
        if os.path.samestat(os.lstat(old), os.lstat(new)):
            os.replace(old, new)  # This removes nothing, though it may change a name's letter case.
            return 0
    if os.path.dirname(old) != os.path.dirname(new):
        _check_moved_links(kernel, old, new)
    with _removing(kernel, new):
        os.replace(old, new)
    _update_paths(kernel, old, new)
    return 0


def _check_moved_links(kernel: Kernel, old: str, new: str) -> None:
    """A link whose target begins with `..` must still lead into the sandbox after a move."""
    paths = [old]
    if file_type(old) == S_IFDIR:
        for folder, subfolders, files in os.walk(old):
            paths += [os.path.join(folder, name) for name in subfolders + files]
    for path in filter(os.path.islink, paths):
        target = os.path.normpath(os.readlink(path))
        if target.partition(os.sep)[0] == "..":
            # The link's new folder does not exist yet, so take the `..` steps by name.
            new_folder = os.path.dirname(new + path[len(old) :])
            destination = os.path.normpath(os.path.join(new_folder, target))
            kernel.files.sandbox.check_link(new_folder, destination)


def _update_paths(kernel: Kernel, old: str, new: str) -> None:
    """After a rename, correct the paths of the current folder and of the open files."""

    def moved(path: str) -> str:
        return new + path[len(old) :] if is_within(path, old) else path

    kernel.files.current_folder = moved(kernel.files.current_folder)
    for file in kernel.files.table.values():
        if isinstance(file, NamedFile):
            file.path = moved(file.path)


@syscall
def sys_renameat(
    kernel: Kernel, old_folder: int, old_name: int, new_folder: int, new_name: int
) -> int:
    return sys_renameat2(kernel, old_folder, old_name, new_folder, new_name, flags=0)


@syscall
def sys_rename(kernel: Kernel, old_name: int, new_name: int) -> int:
    return sys_renameat(kernel, AT_FDCWD, old_name, AT_FDCWD, new_name)


# Reading links


def _virtual_link_target(kernel: Kernel, path: str) -> str:
    if path == "/proc/self/exe":
        return guest_name(os.path.abspath(kernel.image.path))
    file = open_device(kernel, path, O_PATH)
    if "/fd/" in path and isinstance(file, NamedFile):
        return guest_name(file.path)
    if "/fd/" in path and isinstance(file, TtyFile):
        return "/dev/pts/0"
    raise Errno("EINVAL")


def _disk_link_target(path: str) -> str:
    found_type = file_type(path)
    if found_type != S_IFLNK:
        raise Errno("ENOENT" if found_type is None else "EINVAL")
    target = os.readlink(path)
    return target.removeprefix("\\\\?\\").replace(os.sep, "/") if WINDOWS else target


@syscall
def sys_readlinkat(kernel: Kernel, folder: int, name: int, buffer: int, size: int) -> int:
    size = signed_int(size)
    if size <= 0:
        raise Errno("EINVAL")
    path = locate(kernel, folder, read_name(kernel, name), Access.STAT, follow=False)
    target = _virtual_link_target(kernel, path) if is_virtual(path) else _disk_link_target(path)
    data = os.fsencode(target)[:size]
    kernel.memory.write(buffer, data)
    return len(data)


@syscall
def sys_readlink(kernel: Kernel, name: int, buffer: int, size: int) -> int:
    return sys_readlinkat(kernel, AT_FDCWD, name, buffer, size)


# The current folder


@syscall
def sys_getcwd(kernel: Kernel, buffer: int, size: int) -> int:
    data = os.fsencode(guest_name(kernel.files.current_folder)) + b"\0"
    if len(data) > size:
        raise Errno("ERANGE")
    kernel.memory.write(buffer, data)
    return len(data)


def _change_folder(kernel: Kernel, path: str) -> int:
    found_type = file_type(path)
    if found_type != S_IFDIR:
        raise Errno("ENOENT" if found_type is None else "ENOTDIR")
    kernel.files.current_folder = path
    return 0


@syscall
def sys_chdir(kernel: Kernel, name: int) -> int:
    return _change_folder(kernel, disk_path(kernel, AT_FDCWD, name, Access.STAT))


@syscall
def sys_fchdir(kernel: Kernel, descriptor: int) -> int:
    return _change_folder(kernel, locate(kernel, descriptor, ".", Access.STAT))
