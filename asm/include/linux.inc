; The numbers and structures of the Linux x86-64 system call interface.
%ifndef LINUX_INC
%define LINUX_INC

SYS_READ            equ 0
SYS_WRITE           equ 1
SYS_POLL            equ 7
SYS_RT_SIGACTION    equ 13
SYS_RT_SIGRETURN    equ 15
SYS_IOCTL           equ 16
SYS_NANOSLEEP       equ 35
SYS_GETPID          equ 39
SYS_EXIT            equ 60
SYS_KILL            equ 62
SYS_FCNTL           equ 72
SYS_CLOCK_GETTIME   equ 228

STDIN               equ 0
STDOUT              equ 1
STDERR              equ 2

EINTR               equ 4
EAGAIN              equ 11

F_GETFL             equ 3
F_SETFL             equ 4
O_NONBLOCK          equ 0o4000

CLOCK_MONOTONIC     equ 1

struc PollFd
    .fd:        resd 1
    .events:    resw 1
    .revents:   resw 1
endstruc

POLLIN              equ 0x01
POLLOUT             equ 0x04

TCGETS              equ 0x5401
TCSETS              equ 0x5402
TCFLSH              equ 0x540B
TIOCGWINSZ          equ 0x5413
TCIFLUSH            equ 0
TCOFLUSH            equ 1

; The kernel's `struct termios`, which is shorter than libc's.
struc Termios
    .iflag:     resd 1
    .oflag:     resd 1
    .cflag:     resd 1
    .lflag:     resd 1
    .line:      resb 1
    .cc:        resb 19
endstruc

BRKINT              equ 0o2
INPCK               equ 0o20
ISTRIP              equ 0o40
ICRNL               equ 0o400
IXON                equ 0o2000
OPOST               equ 0o1
ISIG                equ 0o1
ICANON              equ 0o2
ECHO                equ 0o10
IEXTEN              equ 0o100000
VTIME               equ 5
VMIN                equ 6

struc Winsize
    .rows:      resw 1
    .columns:   resw 1
    .pixels:    resw 2
endstruc

struc Sigaction
    .handler:   resq 1
    .flags:     resq 1
    .restorer:  resq 1
    .mask:      resq 1
endstruc

SIG_DFL             equ 0
SA_SIGINFO          equ 0x4
SA_RESTORER         equ 0x04000000
SIGSET_BYTES        equ 8
UCONTEXT_RIP        equ 168                 ; the offset of the saved rip in a ucontext

SIGHUP              equ 1
SIGINT              equ 2
SIGQUIT             equ 3
SIGILL              equ 4
SIGTRAP             equ 5
SIGABRT             equ 6
SIGBUS              equ 7
SIGFPE              equ 8
SIGUSR1             equ 10
SIGSEGV             equ 11
SIGUSR2             equ 12
SIGPIPE             equ 13
SIGALRM             equ 14
SIGTERM             equ 15
SIGSTKFLT           equ 16
SIGCONT             equ 18
SIGTSTP             equ 20
SIGXCPU             equ 24
SIGXFSZ             equ 25
SIGVTALRM           equ 26
SIGPROF             equ 27
SIGWINCH            equ 28
SIGIO               equ 29
SIGPWR              equ 30
SIGSYS              equ 31

%endif
