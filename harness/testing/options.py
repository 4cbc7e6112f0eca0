"""The options of a checked call or a run, and the defaults that pytest's command line sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.errors import UsageError
from harness.machine.conventions import SYSTEM_V, Convention, convention_named
from harness.machine.registers import NAMES, PARTS
from harness.observe.strict.rules import Strictness

if TYPE_CHECKING:
    from harness.testing.submissions import Submissions

CALL_SECONDS, RUN_SECONDS = 5, 30
MAX_OUTPUT = 64 << 20
#: With a limit on instructions, the time limit is only a last resort, for a program that spends
#: its time in system calls. It is this many seconds, and one more for each million instructions.
LAST_RESORT_SECONDS = 120

_OTHER_CLOBBERS = {"x87", "ymm", *(f"xmm{number}" for number in range(16))}


class Defaults:
    """What applies wherever a test does not choose for itself. The pytest plugin sets these."""

    def __init__(self) -> None:
        self.strict: Strictness = False
        self.require_global = False
        self.debuggable = False
        #: A program from one of these is confined to that submission's folder.
        self.submissions: Submissions | None = None


defaults = Defaults()


class Options(NamedTuple):
    """The checks and limits of a call or a run. docs/testing.md describes each."""

    strict: Strictness = False
    timeout: float | None = None
    instructions: int | None = None
    max_output: int = MAX_OUTPUT
    # The rest are for calls only.
    abi: Convention = SYSTEM_V
    require_global: bool = False
    clobbers: frozenset[str] = frozenset()  # 64-bit and xmm registers, "x87" and "ymm"
    returns: Any = None  # a ctypes structure type
    debuggable: bool = False  # whether each call is recorded for the debugger

    def updated(self, changes: Mapping[str, Any]) -> Options:
        """A copy with these changes, as the user wrote them. None leaves an option as it is."""
        given = {name: value for name, value in changes.items() if value is not None}
        return self._replace(**{name: _validated(name, value) for name, value in given.items()})

    @property
    def allow_fast_path(self) -> bool:
        """Whether a call with these options needs no more than `Caller.try_fast_call` does."""
        special = self.strict or self.instructions or self.require_global or self.debuggable
        return self.abi is SYSTEM_V and not (special or self.clobbers or self.returns)

    def seconds(self, default: float) -> float:
        """The time limit."""
        if self.timeout:
            return self.timeout
        if self.instructions is not None:
            return LAST_RESORT_SECONDS + self.instructions // 1_000_000
        return default


def _validated(name: str, value: Any) -> Any:
    """An option's value in the form that `Options` keeps it. Raises UsageError for a wrong one."""
    if name == "strict" and value not in (True, False, "memory"):
        raise UsageError(f'strict is True, False or "memory", not {value!r}')
    if name == "timeout" and not (isinstance(value, int | float) and value >= 0):
        raise UsageError(f"timeout is a number of seconds, not {value!r}")
    if name in ("instructions", "max_output"):
        if not (isinstance(value, int | float) and 1 <= value < 1 << 63 and value == int(value)):
            raise UsageError(f"{name} is a whole number above 0, not {value!r}")
        return int(value)
    if name == "abi":
        return convention_named(value)
    if name == "clobbers":
        return _parse_clobbers(value)
    return value


def _parse_clobbers(names: str | Sequence[str]) -> frozenset[str]:
    """A part of a general register, such as ebx, stands for the whole register."""
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    clobbers = set()
    for name in names:
        if name in _OTHER_CLOBBERS:
            clobbers.add(name)
        elif name in PARTS and name not in ("rsp", "esp", "sp", "spl"):
            index, _, _ = PARTS[name]
            clobbers.add(NAMES[index])
        else:
            raise UsageError(f"clobbers takes general and xmm registers, x87 and ymm, not {name}")
    return frozenset(clobbers)
