"""Run, test and debug x86-64 Linux machine code on any OS.

`load` gives a program whose routines can be called from Python. `run` runs a whole program with
pipes for its standard streams, and `start` runs one on an emulated terminal.
"""

from harness.errors import (
    BadLibraryCall,
    BadPointer,
    BufferOverrun,
    BuildError,
    CallerStackWritten,
    Crash,
    DirectionFlagSet,
    Error,
    HeapMisuse,
    LimitReached,
    LoadError,
    RecordingError,
    RegisterClobbered,
    RuleViolation,
    ScratchRegisterUsed,
    StackImbalance,
    StackMisaligned,
    UnexpectedExit,
    UnknownSymbol,
    UnsupportedInstruction,
    UnwrittenStackRead,
    UpperHalvesDirty,
    UsageError,
    VariableOverrun,
)

__version__ = "2.0.0"

TYPE_CHECKING = False  # Type checkers treat this name as true, and importing `typing` is slow.
if TYPE_CHECKING:
    from harness.testing.api import load, run, start
    from harness.testing.piped import Outcome
    from harness.testing.program import Program
    from harness.testing.result import Result
    from harness.testing.session import Session
    from harness.testing.values import alignments, buffer, by_value, f32, i32, u32, vector

__all__ = [
    "BadLibraryCall",
    "BadPointer",
    "BufferOverrun",
    "BuildError",
    "CallerStackWritten",
    "Crash",
    "DirectionFlagSet",
    "Error",
    "HeapMisuse",
    "LimitReached",
    "LoadError",
    "Outcome",
    "Program",
    "RecordingError",
    "RegisterClobbered",
    "Result",
    "RuleViolation",
    "ScratchRegisterUsed",
    "Session",
    "StackImbalance",
    "StackMisaligned",
    "UnexpectedExit",
    "UnknownSymbol",
    "UnsupportedInstruction",
    "UnwrittenStackRead",
    "UpperHalvesDirty",
    "UsageError",
    "VariableOverrun",
    "alignments",
    "buffer",
    "by_value",
    "f32",
    "i32",
    "load",
    "run",
    "start",
    "u32",
    "vector",
]

# The module that defines each of these names. It is imported when the name is first used, so that
# a command, or pytest's start-up, pays only for what it needs.
_LAZY_MODULES = {
    **dict.fromkeys(("load", "run", "start"), "testing.api"),
    **dict.fromkeys(("f32", "i32", "u32", "vector", "by_value"), "testing.values"),
    **dict.fromkeys(("buffer", "alignments"), "testing.values"),
    "Outcome": "testing.piped",
    "Program": "testing.program",
    "Result": "testing.result",
    "Session": "testing.session",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        from importlib import import_module

        value = getattr(import_module(f"harness.{_LAZY_MODULES[name]}"), name)
        globals()[name] = value  # Later uses then find it without this function.
        return value
