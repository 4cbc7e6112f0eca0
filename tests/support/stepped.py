"""A native process on a virtual clock, stepped a tick at a time with ptrace."""

import ctypes
import os
import select
import signal
import struct

from tests.support.pty import PATIENCE, Terminal

TRACE_ME, PEEK_USER, RUN_TO_SYSCALL = 0, 3, 24
RSI, RDI, ORIG_RAX = 13, 14, 15  # places in the kernel's user_regs_struct
READ, WRITE, POLL, NANOSLEEP, CLOCK_GETTIME = 0, 1, 7, 35, 228
SECOND = 1_000_000_000

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


class Stepped(Terminal):
    """It rests at each nanosleep. `calls` holds the syscalls of each tick so far."""

    def __init__(self, command, **options):
        # With no answers among the input, the pty is readable just when the keys have arrived.
        super().__init__(
            command, answers=False, preexec_fn=lambda: ptrace(TRACE_ME, 0, 0, 0), **options
        )
        os.waitpid(self.pid, 0)
        self.now = 1000 * SECOND
        self.calls = []
        self._memory = os.open(f"/proc/{self.pid}/mem", os.O_RDWR)
        self.step()

    def __exit__(self, *details):
        os.close(self._memory)
        super().__exit__(*details)

    def _register(self, place):
        return ptrace(PEEK_USER, self.pid, place * 8, 0)

    def _run_to_next_stop(self):
        ptrace(RUN_TO_SYSCALL, self.pid, 0, 0)
        status = os.waitpid(self.pid, 0)[1]
        assert os.WIFSTOPPED(status) and os.WSTOPSIG(status) == signal.SIGTRAP, status

    def step(self, keys=""):
        """Type, and run one tick."""
        if keys:
            self.send(keys)
            assert select.select([self.slave], [], [], PATIENCE)[0]
        self.calls.append([])
        number = None
        while number != NANOSLEEP:
            self._run_to_next_stop()
            number = self._register(ORIG_RAX)
            self.calls[-1].append(number)
            if number == NANOSLEEP:
                request = self._register(RDI)
                seconds, nanoseconds = struct.unpack("qq", os.pread(self._memory, 16, request))
                self.now += seconds * SECOND + nanoseconds
                os.pwrite(self._memory, bytes(16), request)
            self._run_to_next_stop()
            if number == CLOCK_GETTIME:
                reading = struct.pack("qq", *divmod(self.now, SECOND))
                os.pwrite(self._memory, reading, self._register(RSI))
            while self.pump(0):
                pass
