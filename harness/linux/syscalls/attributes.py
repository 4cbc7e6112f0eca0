"""Extended attributes. To the guest, no file has any."""

from harness.linux.calls import syscall
from harness.linux.kernel import Kernel
from harness.linux.names import AT_FDCWD, AT_SYMLINK_NOFOLLOW, status_at
from harness.linux.numbers import Errno

# Each call that lists attributes only checks that the file exists. The list has length 0.


@syscall
def sys_listxattr(kernel: Kernel, name: int) -> int:
    status_at(kernel, AT_FDCWD, name, flags=0)
    return 0


@syscall
def sys_llistxattr(kernel: Kernel, name: int) -> int:
    status_at(kernel, AT_FDCWD, name, AT_SYMLINK_NOFOLLOW)
    return 0


@syscall
def sys_flistxattr(kernel: Kernel, descriptor: int) -> int:
    kernel.files[descriptor].status()
    return 0


# Each call that reads an attribute looks in that list, and does not find it.


@syscall
def sys_getxattr(kernel: Kernel, name: int) -> int:
    sys_listxattr(kernel, name)
    raise Errno("ENODATA")


@syscall
def sys_lgetxattr(kernel: Kernel, name: int) -> int:
    sys_llistxattr(kernel, name)
    raise Errno("ENODATA")


@syscall
def sys_fgetxattr(kernel: Kernel, descriptor: int) -> int:
    sys_flistxattr(kernel, descriptor)
    raise Errno("ENODATA")
