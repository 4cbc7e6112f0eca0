"""The process's identity, its limits and its end. It has one thread, and no children."""

from __future__ import annotations

from harness.binary.elf import WRITE
from harness.console.base import SECOND
from harness.linux.calls import Blocking, Wait, also, syscall
from harness.linux.files import MAX_DESCRIPTORS
from harness.linux.kernel import Kernel
from harness.linux.layouts import read_time, write_ints, write_longs
from harness.linux.numbers import Errno
from harness.linux.start import PROCESS_ID, STACK_SIZE, USER_ID
from harness.machine.memory import USER_END
from harness.machine.registers import MASK, signed

ARCH_SET = {0x1001: "gs_base", 0x1002: "fs_base"}
ARCH_GET = {0x1004: "gs_base", 0x1003: "fs_base"}
PR_SET_NAME, PR_GET_NAME, PR_SET_NO_NEW_PRIVS = 15, 16, 38
RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_COUNT = 3, 7, 16
FUTEX_WAIT, FUTEX_WAKE, FUTEX_COMMAND = 0, 1, 0x7F
UNAME = (b"Linux", b"harness", b"6.1.0", b"#1", b"x86_64", b"(none)")
LONGEST_RANDOM = 1 << 25


@also("exit_group")
def sys_exit(kernel: Kernel, status: int) -> int:
    kernel.exit(status & 255)
    return 0


@also("gettid", "getpgrp", "getpgid", "getsid", "set_tid_address")
def sys_getpid(kernel: Kernel) -> int:
    return PROCESS_ID


@syscall
def sys_getppid(kernel: Kernel) -> int:
    return PROCESS_ID - 1


@also("geteuid", "getgid", "getegid")
def sys_getuid(kernel: Kernel) -> int:
    return USER_ID


@also("getresgid")
def sys_getresuid(kernel: Kernel, real: int, effective: int, saved: int) -> int:
    for address in (real, effective, saved):
        write_ints(kernel, address, USER_ID)
    return 0


@also("setresgid")
def sys_setresuid(kernel: Kernel, real: int, effective: int, saved: int) -> int:
    if not {signed(each, 32) for each in (real, effective, saved)} <= {-1, USER_ID}:
        raise Errno("EPERM")
    return 0


@also("setregid")
def sys_setreuid(kernel: Kernel, real: int, effective: int) -> int:
    return sys_setresuid(kernel, real, effective, -1)


@also("setgid")
def sys_setuid(kernel: Kernel, user: int) -> int:
    return sys_setreuid(kernel, user, user)


@also("getgroups", "setpgid", "set_robust_list", "sync", "mlockall", "munlockall", "setpriority")
def sys_sched_yield(kernel: Kernel) -> int:
    """Those with nothing to do, in a process that is alone."""
    return 0


@syscall
def sys_getpriority(kernel: Kernel) -> int:
    return 20  # a niceness of 0


@also("reboot", "iopl", "ioperm", "mount", "chroot", "settimeofday", "clock_settime", "setgroups")
def sys_setsid(kernel: Kernel) -> int:
    """Those that the leader of a group may not make, as an ordinary user."""
    raise Errno("EPERM")


@also("waitid", "waitpid")
def sys_wait4(kernel: Kernel) -> int:
    raise Errno("ECHILD")


@also("copy_file_range", "splice", "membarrier", "openat2", "preadv2", "pwritev2", "getcpu")
def sys_rseq(kernel: Kernel) -> int:
    """Those that a library tries, and does without: they fail with no note."""
    raise Errno("ENOSYS")


@syscall
def sys_arch_prctl(kernel: Kernel, code: int, address: int) -> int:
    code &= 0xFFFF_FFFF
    if code in ARCH_GET:
        write_longs(kernel, address, kernel.machine.get(ARCH_GET[code]))
    elif code not in ARCH_SET:
        raise Errno("EINVAL")
    elif address >= USER_END:
        raise Errno("EPERM")
    else:
        kernel.perform("register", ARCH_SET[code], address)
    return 0


@syscall
def sys_prctl(kernel: Kernel, option: int, address: int) -> int:
    if option == PR_SET_NAME:
        kernel.task.name = kernel.memory.string(address, 15)
    elif option == PR_GET_NAME:
        kernel.memory.write(address, kernel.task.name.ljust(16, b"\0"))
    elif option != PR_SET_NO_NEW_PRIVS:
        raise Errno("EINVAL")
    return 0


@syscall
def sys_uname(kernel: Kernel, address: int) -> int:
    kernel.memory.write(address, b"".join(field.ljust(65, b"\0") for field in UNAME))
    return 0


@syscall
def sys_sysinfo(kernel: Kernel, address: int) -> int:
    memory = kernel.memory.limit
    fields = (kernel.uptime() // SECOND, 0, 0, 0, memory, memory, 0, 0, 0, 0, 1, 0, 0, 1)
    write_longs(kernel, address, *fields)
    return 0


@syscall
def sys_sched_getaffinity(kernel: Kernel, process: int, size: int, address: int) -> int:
    if not size or size % kernel.long:
        raise Errno("EINVAL")
    write_longs(kernel, address, 1)
    return kernel.long


def _limits(kernel: Kernel, resource: int, new: int, old: int, size: int) -> int:
    """Of the limits that a guest sets, only that on descriptors is enforced."""
    resource, memory, unlimited = resource & 0xFFFF_FFFF, kernel.memory, MASK
    if resource >= RLIMIT_COUNT:
        raise Errno("EINVAL")
    usual = {RLIMIT_STACK: (STACK_SIZE, unlimited), RLIMIT_NOFILE: (MAX_DESCRIPTORS,) * 2}
    before = kernel.task.limits.get(resource) or usual.get(resource, (unlimited, unlimited))
    if new:
        soft, hard = (int.from_bytes(memory.read(at, size), "little") for at in (new, new + size))
        if soft > hard or hard > before[1]:
            raise Errno("EINVAL" if soft > hard else "EPERM")
        kernel.task.limits[resource] = soft, hard
        if resource == RLIMIT_NOFILE:
            kernel.files.limit = soft
    if old:
        memory.write(old, b"".join(limit.to_bytes(8, "little")[:size] for limit in before))
    return 0


@syscall
def sys_prlimit64(kernel: Kernel, process: int, resource: int, new: int, old: int) -> int:
    if signed(process, 32) not in (0, PROCESS_ID):
        raise Errno("ESRCH")
    return _limits(kernel, resource, new, old, 8)


@also("ugetrlimit")
def sys_getrlimit(kernel: Kernel, resource: int, address: int) -> int:
    kernel.memory.require(address, 1, WRITE)
    return _limits(kernel, resource, 0, address, kernel.long)


@syscall
def sys_setrlimit(kernel: Kernel, resource: int, address: int) -> int:
    kernel.memory.read(address, 1)
    return _limits(kernel, resource, address, 0, kernel.long)


@syscall
def sys_getrandom(kernel: Kernel, buffer: int, size: int, flags: int) -> int:
    if flags & 0xFFFF_FFF8:
        raise Errno("EINVAL")
    room = kernel.memory.reach(buffer, min(size, LONGEST_RANDOM), WRITE)
    if size and not room:
        raise Errno("EFAULT")
    kernel.memory.store(buffer, kernel.random(room))
    return room


@syscall
def sys_futex(kernel: Kernel, address: int, operation: int, value: int, timeout: int) -> Blocking:
    command = operation & FUTEX_COMMAND
    if command not in (FUTEX_WAIT, FUTEX_WAKE):
        raise Errno("ENOSYS", f"futex operation {command} is not supported (ENOSYS)")
    if command == FUTEX_WAKE:
        return 0
    deadline = kernel.now() + read_time(kernel, timeout) if timeout else None
    if int.from_bytes(kernel.memory.read(address, 4), "little") != value & 0xFFFF_FFFF:
        raise Errno("EAGAIN")
    while deadline is None or kernel.now() < deadline:
        yield Wait(deadline, restartable=deadline is None)
    raise Errno("ETIMEDOUT")
