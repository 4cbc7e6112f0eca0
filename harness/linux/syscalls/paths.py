"""Opening, making, moving and removing names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.linux.calls import syscall
from harness.linux.devices import open_device
from harness.linux.disk import DiskFile, Folder, Named, kind_of, status_of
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
    locate,
    on_disk,
    read_name,
)
from harness.linux.numbers import Errno
from harness.linux.sandbox import (
    CHANGE,
    LOOK,
    READ,
    WINDOWS,
    WRITE,
    Refusal,
    guest_name,
    is_made_up,
    within,
)
from harness.linux.tty import TtyFile
from harness.machine.registers import signed

RENAME_NOREPLACE = 1
_ONLY_AT_OPEN = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC


@syscall
def sys_umask(kernel: Kernel, mask: int) -> int:
    files = kernel.files
    previous, files.umask = files.umask, mask & 0o777
    return files.sandbox.host_umask if previous is None else previous


def _new_mode(kernel: Kernel, mode: int) -> int:
    umask = kernel.files.umask
    return mode & 0o777 & ~(kernel.files.sandbox.host_umask if umask is None else umask)


def _undo_host_umask(kernel: Kernel, path: str, mode: int) -> None:
    if mode & kernel.files.sandbox.host_umask:
        os.chmod(path, mode)


def _open(kernel: Kernel, folder: int, name: str, flags: int, mode: int) -> File:
    exclusive = flags & O_CREAT and flags & O_EXCL
    writing = flags & (O_ACCMODE | O_TRUNC)
    if not writing and (library := kernel.loading.open(name)):
        return library
    follow = not (flags & O_NOFOLLOW or exclusive)
    path = locate(kernel, folder, name, WRITE if writing else READ, follow)
    if is_made_up(path):
        return open_device(kernel, path, flags & ~_ONLY_AT_OPEN)
    kind = kind_of(path)
    if kind and exclusive:
        raise Errno("EEXIST")
    if kind and kind != S_IFDIR and flags & O_DIRECTORY:
        raise Errno("ENOTDIR")
    if not (kind or flags & O_CREAT):
        raise Errno("ENOENT")
    if flags & O_PATH:
        return Named(path, flags & ~_ONLY_AT_OPEN & ~O_LARGEFILE)
    if kind == S_IFDIR or name.endswith("/"):
        if writing or flags & O_CREAT:
            raise Errno("EISDIR")
        return Folder(path, flags & ~_ONLY_AT_OPEN)
    if kind == S_IFLNK:
        raise Errno("ELOOP")
    if kind not in (0, S_IFREG):
        raise Refusal(f"the program may not open {name}: it is a FIFO, a socket or a device")
    if not kind:
        kernel.files.sandbox.check(path, CHANGE, name)
        kernel.quota.add_name()
    file = DiskFile(path, flags, _new_mode(kernel, mode), kernel.quota)
    file.flags &= ~_ONLY_AT_OPEN
    if not kind:
        _undo_host_umask(kernel, path, _new_mode(kernel, mode))
    return file


@syscall
def sys_openat(kernel: Kernel, folder: int, address: int, flags: int, mode: int) -> int:
    flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC if flags & O_PATH else 2 * O_TMPFILE - 1
    if flags & O_TMPFILE:
        raise Errno("EOPNOTSUPP")
    if flags & O_CREAT and flags & O_DIRECTORY:
        raise Errno("EINVAL")
    name, descriptor = read_name(kernel, address), kernel.files.free()
    file = _open(kernel, folder, name, flags | O_LARGEFILE, mode)
    return kernel.files.install(descriptor, file, flags & O_CLOEXEC)


@syscall
def sys_open(kernel: Kernel, address: int, flags: int, mode: int) -> int:
    return sys_openat(kernel, AT_FDCWD, address, flags, mode)


@syscall
def sys_creat(kernel: Kernel, address: int, mode: int) -> int:
    return sys_open(kernel, address, O_WRONLY | O_CREAT | O_TRUNC, mode)


def _vacant(kernel: Kernel, folder: int, address: int) -> str:
    """The path for a name that is about to be made. As on Linux, EEXIST comes before EACCES."""
    name = read_name(kernel, address).rstrip("/") or "/"
    try:
        path = locate(kernel, folder, name, LOOK, follow=False)
    except Refusal:
        path = ""
    if path and not is_made_up(path) and kind_of(path):
        raise Errno("EEXIST")
    path = on_disk(kernel, folder, address, CHANGE, follow=False)
    kernel.quota.add_name()
    return path


def _occupied(kernel: Kernel, folder: int, address: int, dot_error: str) -> str:
    if read_name(kernel, address).rstrip("/").rpartition("/")[2] in (".", ".."):
        raise Errno(dot_error)
    return on_disk(kernel, folder, address, CHANGE, follow=False)


@syscall
def sys_mkdirat(kernel: Kernel, folder: int, address: int, mode: int) -> int:
    path, mode = _vacant(kernel, folder, address), _new_mode(kernel, mode)
    os.mkdir(path, mode)
    _undo_host_umask(kernel, path, mode)
    return 0


@syscall
def sys_mkdir(kernel: Kernel, address: int, mode: int) -> int:
    return sys_mkdirat(kernel, AT_FDCWD, address, mode)


@contextmanager
def _removing(kernel: Kernel, path: str) -> Iterator[None]:
    """Wraps a call that removes or replaces whatever has this name."""
    status = status_of(os.lstat(path)) if kind_of(path) else None
    if WINDOWS and kind_of(path) == S_IFREG:  # Windows would keep a read-only file.
        os.chmod(path, 0o666)
    yield
    if status:
        files = [
            *kernel.files.table.values(),
            *(page.file for page in kernel.shared.pages.values()),
        ]
        inodes = {file.status().inode for file in set(files) if isinstance(file, DiskFile)}
        kernel.quota.remove_name(status, is_open=status.inode in inodes)


@syscall
def sys_unlinkat(kernel: Kernel, folder: int, address: int, flags: int) -> int:
    if signed(flags, 32) & ~AT_REMOVEDIR:
        raise Errno("EINVAL")
    wants_folder = bool(flags & AT_REMOVEDIR)
    path = _occupied(kernel, folder, address, "EINVAL" if wants_folder else "EISDIR")
    kind = kind_of(path)
    if kind and wants_folder != (kind == S_IFDIR):
        raise Errno("ENOTDIR" if wants_folder else "EISDIR")
    with _removing(kernel, path):
        (os.rmdir if wants_folder else os.unlink)(path)
    return 0


@syscall
def sys_unlink(kernel: Kernel, address: int) -> int:
    return sys_unlinkat(kernel, AT_FDCWD, address, 0)


@syscall
def sys_rmdir(kernel: Kernel, address: int) -> int:
    return sys_unlinkat(kernel, AT_FDCWD, address, AT_REMOVEDIR)


@syscall
def sys_renameat2(
    kernel: Kernel, old_folder: int, old_name: int, new_folder: int, new_name: int, flags: int
) -> int:
    if signed(flags, 32) & ~RENAME_NOREPLACE:
        raise Errno("EINVAL")
    old = _occupied(kernel, old_folder, old_name, "EBUSY")
    new = _occupied(kernel, new_folder, new_name, "EBUSY")
    kind, replaced = kind_of(old), kind_of(new)
    if not kind:
        raise Errno("ENOENT")
    if replaced and flags & RENAME_NOREPLACE:
        raise Errno("EEXIST")
    if replaced and (kind == S_IFDIR) != (replaced == S_IFDIR):
        raise Errno("ENOTDIR" if kind == S_IFDIR else "EISDIR")
    if replaced and os.path.samestat(os.lstat(old), os.lstat(new)):
        os.replace(old, new)  # It removes nothing, though it may change a name's letter case.
        return 0
    with _removing(kernel, new):
        os.replace(old, new)

    def moved(path: str) -> str:
        return new + path[len(old) :] if within(path, old) else path

    kernel.files.folder = moved(kernel.files.folder)
    for file in kernel.files.table.values():
        if isinstance(file, Named):
            file.path = moved(file.path)
    return 0


@syscall
def sys_renameat(kernel: Kernel, old_folder: int, old: int, new_folder: int, new: int) -> int:
    return sys_renameat2(kernel, old_folder, old, new_folder, new, 0)


@syscall
def sys_rename(kernel: Kernel, old: int, new: int) -> int:
    return sys_renameat(kernel, AT_FDCWD, old, AT_FDCWD, new)


@syscall
def sys_linkat(
    kernel: Kernel, old_folder: int, old_name: int, new_folder: int, new_name: int, flags: int
) -> int:
    """The new name gives a way to write to the file, so the old one must allow that."""
    old = on_disk(kernel, old_folder, old_name, WRITE, bool(flags & AT_SYMLINK_FOLLOW))
    new = _vacant(kernel, new_folder, new_name)
    if kind_of(old) == S_IFLNK:  # Some hosts would link what it points to.
        os.symlink(os.readlink(old), new)
    else:
        os.link(old, new)
    return 0


@syscall
def sys_link(kernel: Kernel, old: int, new: int) -> int:
    return sys_linkat(kernel, AT_FDCWD, old, AT_FDCWD, new, 0)


@syscall
def sys_symlinkat(kernel: Kernel, target: int, folder: int, address: int) -> int:
    os.symlink(read_name(kernel, target), _vacant(kernel, folder, address))
    return 0


@syscall
def sys_symlink(kernel: Kernel, target: int, address: int) -> int:
    return sys_symlinkat(kernel, target, AT_FDCWD, address)


def _link_target(kernel: Kernel, path: str) -> str:
    if path == "/proc/self/exe":
        return guest_name(os.path.abspath(kernel.image.path))
    if is_made_up(path):
        file = open_device(kernel, path, O_PATH)
        if "/fd/" in path and isinstance(file, TtyFile | Named):
            return guest_name(file.path) if isinstance(file, Named) else "/dev/pts/0"
    elif (kind := kind_of(path)) == S_IFLNK:
        target = os.readlink(path)
        return target.removeprefix("\\\\?\\").replace(os.sep, "/") if WINDOWS else target
    elif not kind:
        raise Errno("ENOENT")
    raise Errno("EINVAL")


@syscall
def sys_readlinkat(kernel: Kernel, folder: int, address: int, buffer: int, size: int) -> int:
    if signed(size, 32) <= 0:
        raise Errno("EINVAL")
    path = locate(kernel, folder, read_name(kernel, address), LOOK, follow=False)
    target = os.fsencode(_link_target(kernel, path))[: signed(size, 32)]
    kernel.memory.write(buffer, target)
    return len(target)


@syscall
def sys_readlink(kernel: Kernel, address: int, buffer: int, size: int) -> int:
    return sys_readlinkat(kernel, AT_FDCWD, address, buffer, size)


@syscall
def sys_getcwd(kernel: Kernel, buffer: int, size: int) -> int:
    name = os.fsencode(guest_name(kernel.files.folder)) + b"\0"
    if len(name) > size:
        raise Errno("ERANGE")
    kernel.memory.write(buffer, name)
    return len(name)


def _enter(kernel: Kernel, path: str) -> int:
    kind = kind_of(path)
    if kind != S_IFDIR:
        raise Errno("ENOTDIR" if kind else "ENOENT")
    kernel.files.folder = path
    return 0


@syscall
def sys_chdir(kernel: Kernel, address: int) -> int:
    return _enter(kernel, on_disk(kernel, AT_FDCWD, address, LOOK))


@syscall
def sys_fchdir(kernel: Kernel, descriptor: int) -> int:
    return _enter(kernel, locate(kernel, descriptor, ".", LOOK))
