"""What a run stops for, and the one way to watch it."""

from __future__ import annotations

from enum import Enum, auto

from harness.linux.events import Event


class Stop(Enum):
    """Why the CPU has stopped. The kernel has not yet acted on it."""

    SYSCALL = auto()  # rip is just past the instruction
    TRAP = auto()  # a fault that the kernel deals with silently, such as `int 0x80` or `rdtsc`
    CRASH = auto()  # a fault that will become a signal; see `machine.fault`
    PAUSE = auto()  # it has run for a while, or for as many instructions as were asked for
    WAIT = auto()  # the program is blocked in a system call, and time will pass
    HALT = auto()  # an observer or a breakpoint stopped it before the instruction at rip
    FINDING = auto()  # a check has failed; see `run.finding`


class Observer:
    """Something that watches a run: `with run.attach(observer):`.

    Override what you need. A method that is not overridden costs the run nothing.
    """

    def attach(self) -> None:
        """Called before the other methods. Add instruments to the machine here."""

    def detach(self) -> None:
        """Called last. Remove them again."""

    def on_stop(self, stop: Stop) -> None:
        """Called just before the kernel acts on a stop."""

    def on_event(self, event: Event | None) -> None:
        """Called with what the kernel did. A pause or a wait often has no event."""

    def on_kernel_write(self, address: int, size: int) -> None:
        """Called when the kernel, or Python code, has written to the program's memory."""

    def on_rewind(self) -> None:
        """Called when a debugger has moved the machine to another moment of the run."""
