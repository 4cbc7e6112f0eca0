"""How each system call's arguments are shown. A call that is not here shows six numbers."""

from harness.machine.registers import R8, R9, R10, RBP, RBX, RCX, RDI, RDX, RSI

#: The registers that hold the arguments of `syscall`, and of `int 0x80`.
ORDER, LEGACY_ORDER = (RDI, RSI, RDX, R10, R8, R9), (RBX, RCX, RDX, RSI, RDI, RBP)

#: For each system call, the *kind* of each argument: a key of CHOICES or FLAG_SETS, or a case of
#: `strace._format`. A kind that ends in `!` is memory that the call fills in.
SIGNATURES = {
    name: kinds
    for kinds, names in {
        "": "getpid getppid gettid getuid geteuid getgid getegid getpgrp pause sched_yield fork "
        "vfork rt_sigreturn sync",
        "int": "close dup exit exit_group fsync fdatasync fchdir alarm setuid setgid",
        "int int": "dup2 flock",
        "int int open": "dup3",
        "int data! long": "read",
        "int data long": "write",
        "int data! long long": "pread64",
        "int data long long": "pwrite64",
        "int iovec int": "writev",
        "int pointer int": "readv getdents64",
        "int long whence": "lseek",
        "int long": "ftruncate",
        "int mode": "fchmod",
        "int pointer": "fstat getrlimit getgroups getrusage prctl",
        "timer pointer": "getitimer",
        "int ioctl pointer": "ioctl",
        "int fcntl hex": "fcntl",
        "int signal": "kill tkill",
        "int int signal": "tgkill",
        "int int int": "socket fchown",
        "int int pointer long": "sendfile",
        "int int pointer pointer": "prlimit64",
        "timer pointer pointer": "setitimer",
        "pointer hex hex hex": "rseq",
        "int pointer hex pointer": "wait4",
        "int long pointer": "sched_getaffinity",
        "int pointer pointer pointer pointer": "select",
        "path": "chdir rmdir unlink",
        "path path": "rename link symlink",
        "path open create": "open",
        "path mode": "creat mkdir chmod",
        "path access": "access",
        "path long": "truncate",
        "path pointer": "stat lstat",
        "path pointer pointer": "execve",
        "path data! long": "readlink",
        "folder path open create": "openat",
        "folder path mode": "mkdirat fchmodat",
        "folder path access": "faccessat",
        "folder path at": "unlinkat",
        "folder path pointer at": "newfstatat utimensat",
        "folder path data! long": "readlinkat",
        "folder path folder path": "renameat",
        "path! long": "getcwd",
        "mode": "umask",
        "pointer": "brk uname time pipe set_tid_address sysinfo times",
        "pointer open": "pipe2",
        "pointer long": "munmap set_robust_list rt_sigsuspend rt_sigpending",
        "pointer pointer": "gettimeofday sigaltstack",
        "pointer long protection": "mprotect",
        "pointer long int": "madvise",
        "pointer long long hex": "mremap",
        "pointer long protection mapping int hex": "mmap",
        "data! long random": "getrandom",
        "pollfd int int": "poll",
        "pollfd int timespec pointer long": "ppoll",
        "timespec pointer": "nanosleep",
        "clock timespec!": "clock_gettime clock_getres",
        "clock hex timespec pointer": "clock_nanosleep",
        "signal action action! long": "rt_sigaction",
        "how signals signals! long": "rt_sigprocmask",
        "arch pointer": "arch_prctl",
    }.items()
    for name in names.split()
}


def _counted(prefix: str, names: str, first: int = 0) -> dict[int, str]:
    return {number: prefix + name for number, name in enumerate(names.split(), first)}


def _bits(prefix: str, **bits: int) -> dict[str, int]:
    return {prefix + name: bit for name, bit in bits.items()}


#: The kinds whose whole value has a name.
CHOICES = {
    "whence": _counted("SEEK_", "SET CUR END"),
    "timer": _counted("ITIMER_", "REAL VIRTUAL PROF"),
    "how": _counted("SIG_", "BLOCK UNBLOCK SETMASK"),
    "arch": _counted("ARCH_", "SET_GS SET_FS GET_FS GET_GS", 0x1001),
    "fcntl": _counted("F_", "DUPFD GETFD SETFD GETFL SETFL") | {1030: "F_DUPFD_CLOEXEC"},
    "clock": _counted(
        "CLOCK_",
        "REALTIME MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW REALTIME_COARSE "
        "MONOTONIC_COARSE BOOTTIME",
    ),
    "ioctl": _counted("TC", "GETS SETS SETSW SETSF", 0x5401)
    | {0x540B: "TCFLSH", 0x540F: "TIOCGPGRP", 0x5413: "TIOCGWINSZ", 0x541B: "FIONREAD"},
}

#: The kinds that are sets of bits: a field's mask, the names of its values, and those of the bits.
FLAG_SETS = {
    "open": (
        3,
        _counted("O_", "RDONLY WRONLY RDWR"),
        _bits("O_", CREAT=0x40, EXCL=0x80, NOCTTY=0x100, TRUNC=0x200, APPEND=0x400, NONBLOCK=0x800)
        | _bits("O_", LARGEFILE=0x8000, NOFOLLOW=0x20000, CLOEXEC=0x80000, DIRECTORY=0x10000),
    ),
    "access": (7, {0: "F_OK"}, {"R_OK": 4, "W_OK": 2, "X_OK": 1}),
    "protection": (7, {0: "PROT_NONE"}, _bits("PROT_", READ=1, WRITE=2, EXEC=4)),
    "mapping": (
        15,
        _counted("MAP_", "SHARED PRIVATE", 1),
        _bits("MAP_", FIXED=0x10, ANONYMOUS=0x20, NORESERVE=0x4000, POPULATE=0x8000, STACK=0x20000),
    ),
    "at": (0, {}, _bits("AT_", SYMLINK_NOFOLLOW=0x100, REMOVEDIR=0x200, EMPTY_PATH=0x1000)),
    "random": (0, {}, _bits("GRND_", NONBLOCK=1, RANDOM=2)),
    "handling": (
        0,
        {},
        _bits("SA_", RESTORER=1 << 26, ONSTACK=1 << 27, RESTART=1 << 28, NODEFER=1 << 30)
        | _bits("SA_", RESETHAND=1 << 31, SIGINFO=4),
    ),
    "poll": (0, {}, _bits("POLL", IN=1, PRI=2, OUT=4, ERR=8, HUP=0x10)),
}
