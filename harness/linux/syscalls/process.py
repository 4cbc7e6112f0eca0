"""The process's identity, its limits and its end. It has one thread, and no children."""

from __future__ import annotations

from harness.binary.elf import READ, WRITE
from harness.console.base import SECOND
from harness.linux.calls import Blocking, Wait, signed_int, syscall, syscall_for, unsigned_int
from harness.linux.files import MAX_DESCRIPTORS
from harness.linux.kernel import Kernel
from harness.linux.layouts import read_time, truncated, write_ints, write_longs
from harness.linux.numbers import Errno
from harness.linux.start import MAX_TASK_NAME, PROCESS_ID, STACK_SIZE, USER_ID
from harness.machine.memory import USER_END
from harness.machine.registers import MASK

#: The register that each code of `arch_prctl` sets or gets.
ARCH_SET = {0x1001: "gs_base", 0x1002: "fs_base"}
ARCH_GET = {0x1004: "gs_base", 0x1003: "fs_base"}
PR_SET_NAME, PR_GET_NAME, PR_SET_NO_NEW_PRIVS = 15, 16, 38
RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_COUNT = 3, 7, 16
RLIM_INFINITY = MASK
FUTEX_WAIT, FUTEX_WAKE, FUTEX_COMMAND_BITS = 0, 1, 0x7F
GRND_VALID_BITS = 7
MAX_GETRANDOM = 1 << 25  # bytes in one call
UNCHANGED_ID = -1

#: The system, the host's name, the release, the version, the machine and the domain.
UNAME = (b"Linux", b"harness", b"6.1.0", b"#1", b"x86_64", b"(none)")
UNAME_FIELD_SIZE = 65
#: The soft and hard limits that a process starts with. The other resources have none.
_FIRST_LIMITS = {
    RLIMIT_STACK: (STACK_SIZE, RLIM_INFINITY),
    RLIMIT_NOFILE: (MAX_DESCRIPTORS, MAX_DESCRIPTORS),
}


@syscall_for("exit", "exit_group")
def exit_process(kernel: Kernel, status: int) -> int:
    kernel.exit(status & 0xFF)
    return 0


# Ids. The thread, the process group and the session have the process's; the group has the user's.


@syscall_for("getpid", "gettid", "getpgrp", "getpgid", "getsid", "set_tid_address")
def get_process_id(kernel: Kernel) -> int:
    return PROCESS_ID


@syscall
def sys_getppid(kernel: Kernel) -> int:
    return PROCESS_ID - 1


@syscall_for("getuid", "geteuid", "getgid", "getegid")
def get_user_id(kernel: Kernel) -> int:
    return USER_ID


@syscall_for("getresuid", "getresgid")
def get_three_ids(kernel: Kernel, real: int, effective: int, saved: int) -> int:
    for address in (real, effective, saved):
        write_ints(kernel, address, USER_ID)
    return 0


@syscall_for("setresuid", "setresgid")
def set_three_ids(kernel: Kernel, real: int, effective: int, saved: int) -> int:
    """An ordinary user may only set the id that it has."""
    if any(signed_int(each) not in (UNCHANGED_ID, USER_ID) for each in (real, effective, saved)):
        raise Errno("EPERM")
    return 0


@syscall_for("setreuid", "setregid")
def set_two_ids(kernel: Kernel, real: int, effective: int) -> int:
    return set_three_ids(kernel, real, effective, UNCHANGED_ID)


@syscall_for("setuid", "setgid")
def set_one_id(kernel: Kernel, new_id: int) -> int:
    return set_two_ids(kernel, new_id, new_id)


# Calls with a fixed answer


@syscall_for("sched_yield", "getgroups", "setpgid", "setpriority", "set_robust_list")
@syscall_for("sync", "mlockall", "munlockall")
def do_nothing(kernel: Kernel) -> int:
    """These have no effect in a process that is alone."""
    return 0


@syscall
def sys_getpriority(kernel: Kernel) -> int:
    return 20  # The kernel returns 20 minus the niceness.


@syscall_for("setsid", "setgroups", "reboot", "iopl", "ioperm", "mount", "chroot")
@syscall_for("settimeofday", "clock_settime")
def deny(kernel: Kernel) -> int:
    """Linux denies these to an ordinary user's process that leads its process group."""
    raise Errno("EPERM")


@syscall_for("wait4", "waitid", "waitpid")
def wait_for_child(kernel: Kernel) -> int:
    raise Errno("ECHILD")


@syscall_for("rseq", "membarrier", "getcpu", "openat2")
@syscall_for("copy_file_range", "splice", "preadv2", "pwritev2")
def fail_quietly(kernel: Kernel) -> int:
    """C libraries try these and work without them, so the user gets no message."""
    raise Errno("ENOSYS")


# Settings of the process, and facts about the system


@syscall
def sys_arch_prctl(kernel: Kernel, code: int, address: int) -> int:
    code = unsigned_int(code)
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
        kernel.task.name = kernel.memory.string(address, MAX_TASK_NAME)
    elif option == PR_GET_NAME:
        kernel.memory.write(address, kernel.task.name.ljust(MAX_TASK_NAME + 1, b"\0"))
    elif option != PR_SET_NO_NEW_PRIVS:
        raise Errno("EINVAL")
    return 0


@syscall
def sys_uname(kernel: Kernel, result: int) -> int:
    kernel.memory.write(result, b"".join(field.ljust(UNAME_FIELD_SIZE, b"\0") for field in UNAME))
    return 0


@syscall
def sys_sysinfo(kernel: Kernel, result: int) -> int:
    fields = [kernel.uptime() // SECOND]
    fields += [0, 0, 0]  # the load averages
    fields += [kernel.memory.limit, kernel.memory.limit]  # total and free memory
    fields += [0, 0, 0, 0]  # shared memory, buffers, total and free swap
    fields += [1]  # processes
    fields += [0, 0]  # total and free high memory
    fields += [1]  # the unit of these sizes, in bytes
    write_longs(kernel, result, *fields)
    return 0


@syscall
def sys_sched_getaffinity(kernel: Kernel, process: int, size: int, result: int) -> int:
    """There is one CPU."""
    if not size or size % kernel.long_size:
        raise Errno("EINVAL")
    write_longs(kernel, result, 1)
    return kernel.long_size


def _exchange_limits(kernel: Kernel, resource: int, *, new: int, old: int, width: int) -> int:
    """Set a resource's limits from the address `new`, and store the previous ones at `old`.

    Either address may be 0. Each limit has `width` bytes. Only RLIMIT_NOFILE is enforced.
    """
    resource, memory = unsigned_int(resource), kernel.memory
    if resource >= RLIMIT_COUNT:
        raise Errno("EINVAL")
    limits = _FIRST_LIMITS | kernel.task.limits
    old_soft, old_hard = limits.get(resource, (RLIM_INFINITY, RLIM_INFINITY))
    if new:
        soft = int.from_bytes(memory.read(new, width), "little")
        hard = int.from_bytes(memory.read(new + width, width), "little")
        if soft > hard:
            raise Errno("EINVAL")
        if hard > old_hard:
            raise Errno("EPERM")
        kernel.task.limits[resource] = soft, hard
        if resource == RLIMIT_NOFILE:
            kernel.files.limit = soft
    if old:
        memory.write(old, truncated(old_soft, width) + truncated(old_hard, width))
    return 0


@syscall
def sys_prlimit64(kernel: Kernel, process: int, resource: int, new: int, old: int) -> int:
    if signed_int(process) not in (0, PROCESS_ID):
        raise Errno("ESRCH")
    return _exchange_limits(kernel, resource, new=new, old=old, width=8)


@syscall_for("getrlimit", "ugetrlimit")
def get_limits(kernel: Kernel, resource: int, result: int) -> int:
    kernel.memory.require(result, 1, WRITE)  # Here a null pointer is an error.
    return _exchange_limits(kernel, resource, new=0, old=result, width=kernel.long_size)


@syscall
def sys_setrlimit(kernel: Kernel, resource: int, new: int) -> int:
    kernel.memory.require(new, 1, READ)  # Here a null pointer is an error.
    return _exchange_limits(kernel, resource, new=new, old=0, width=kernel.long_size)


@syscall
def sys_getrandom(kernel: Kernel, buffer: int, size: int, flags: int) -> int:
    if unsigned_int(flags) & ~GRND_VALID_BITS:
        raise Errno("EINVAL")
    room = kernel.memory.reach(buffer, min(size, MAX_GETRANDOM), WRITE)
    if size and not room:
        raise Errno("EFAULT")
    kernel.memory.store(buffer, kernel.random(room))
    return room


@syscall
def sys_futex(kernel: Kernel, address: int, operation: int, value: int, timeout: int) -> Blocking:
    """With one thread there is nobody to wake, and only a timeout or a signal ends a wait."""
    command = operation & FUTEX_COMMAND_BITS
    if command not in (FUTEX_WAIT, FUTEX_WAKE):
        raise Errno("ENOSYS", f"futex operation {command} is not supported (ENOSYS)")
    if command == FUTEX_WAKE:
        return 0
    deadline = kernel.now() + read_time(kernel, timeout) if timeout else None
    if int.from_bytes(kernel.memory.read(address, 4), "little") != unsigned_int(value):
        raise Errno("EAGAIN")
    while deadline is None or kernel.now() < deadline:
        yield Wait(deadline, restartable=deadline is None)
    raise Errno("ETIMEDOUT")
