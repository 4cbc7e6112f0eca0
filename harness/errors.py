"""Every failure that the harness reports on purpose."""


class Error(Exception):
    """The base of the harness's errors. The message is complete, and meant for the user."""

    #: What the program had printed, if the error ended a run or a call that captured its output.
    stdout = b""
    stderr = b""


class LoadError(Error):
    """A file is not a program that can run here."""


class BuildError(LoadError):
    """A source file could not be assembled or linked."""


class UsageError(Error):
    """The harness was given a wrong argument or option."""


class UnknownSymbol(UsageError, LookupError):
    """The program has no such name."""


class RecordingError(Error):
    """A recording is damaged, or does not belong to this program."""


class Crash(Error):
    """The program caused a CPU exception or aborted. The message is the crash report."""


class BufferOverrun(Crash):
    """A routine went outside a buffer that it was given, or an allocated block."""


class UnsupportedInstruction(Crash):
    """The program reached an instruction that the emulated CPU does not offer."""


class LimitReached(Error):
    """The program ran out of time or instructions, or printed more than its limit."""


class UnexpectedExit(Error):
    """A routine ended the process, where it should have returned."""


class RuleViolation(Error):
    """The code broke a rule that the CPU itself does not enforce."""


class RegisterClobbered(RuleViolation):
    """A callee-saved register, or a floating-point control word, was not restored."""


class StackImbalance(RuleViolation):
    """A routine returned with a different rsp from the one that it was called with."""


class DirectionFlagSet(RuleViolation):
    """A routine returned with the direction flag set."""


class CallerStackWritten(RuleViolation):
    """A routine wrote above its return address and its own arguments."""


class StackMisaligned(RuleViolation):
    """A call was made with rsp not a multiple of 16."""


class UnwrittenStackRead(RuleViolation):
    """A routine read stack that nothing had written."""


class VariableOverrun(RuleViolation):
    """An access ran from one static variable into another."""


class BadPointer(RuleViolation):
    """A system call was given a bad address, and failed with EFAULT."""


class UpperHalvesDirty(RuleViolation):
    """A routine used ymm registers and returned without `vzeroupper`."""


class ScratchRegisterUsed(RuleViolation):
    """Code relied on a register that a call or a system call was free to change."""


class HeapMisuse(RuleViolation):
    """A block from `malloc` was overrun, used after `free`, or freed twice."""


class BadLibraryCall(RuleViolation):
    """A call into the C library broke its rules, such as a wrong `al` for `printf`."""
