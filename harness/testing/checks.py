"""The checks on a routine that has returned, and the search for the instruction to blame.

Nothing is watched while a call runs. When a check fails, the call is replayed under a trace.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from harness import errors
from harness.machine.registers import DIRECTION_FLAG, NAMES, RFLAGS
from harness.running.history import Past
from harness.testing import vectors
from harness.testing.addresses import CALLER_BYTES, CALLER_START
from harness.testing.call import Call
from harness.testing.frame import Frame
from harness.testing.vectors import VECTOR_NAMES, XMM_BYTES

if TYPE_CHECKING:
    from harness.observe.steps import Step


_GENERAL_NAMES = frozenset(NAMES)

#: Tells whether an instruction that has run may have caused a violation.
IsSuspect = Callable[["Step"], bool]


class Violation(NamedTuple):
    """A rule that the routine has broken."""

    error: type[errors.Error]
    what: str  # the words that follow the routine's name in the message
    is_suspect: IsSuspect


def check_return(call: Call, frame: Frame, after: list[int], state: bytes) -> Violation | None:
    """The first rule of the calling convention that the routine has broken, if any.

    `after` holds the general registers after its return, and `state` the vector registers.
    """
    options, before = call.options, call.registers
    for name in options.clobbers & _GENERAL_NAMES:  # These may change, so they compare as equal.
        before[NAMES.index(name)] = after[NAMES.index(name)]
    if broken := options.abi.broken_by_return(before, after):
        return Violation(broken.error, broken.what, _changes_register(broken.register, before))
    if not frame.callers_frame_is_intact():
        own_part = "its own arguments"
        if options.abi.home_space:
            own_part = f"its home space and {own_part}"
        what = f"wrote to its caller's stack, above its return address and {own_part}"
        return Violation(errors.CallerStackWritten, what, _writes_to(CALLER_START, CALLER_BYTES))
    if not frame.vectors.has_initial_controls() and (violation := _check_controls(call, frame)):
        return violation
    return _check_saved_vectors(call, frame, state)


def _check_controls(call: Call, frame: Frame) -> Violation | None:
    """Call this when MXCSR, the x87 control word or the x87 stack is not as it was at first."""
    if frame.vectors.controls_changed():
        what = "changed MXCSR or the x87 control word, which belong to the caller"
        return Violation(
            errors.RegisterClobbered, what, _has_mnemonic("ldmxcsr", "vldmxcsr", "fldcw")
        )
    if "x87" in call.options.clobbers:
        return None
    what = (
        "returned with the x87 stack in use: pop what it loaded, or after MMX end with "
        'emms. For a result in st0, or a caller that does the emms, give clobbers="x87"'
    )
    return Violation(errors.RegisterClobbered, what, _has_mnemonic("ret"))


def _check_saved_vectors(call: Call, frame: Frame, state: bytes) -> Violation | None:
    """In win64, xmm6 to xmm15 are callee-saved."""
    for name in call.options.abi.saved_vectors:
        number = VECTOR_NAMES[name].number
        argument = call.placement.vectors.get(number, b"")[:XMM_BYTES]
        junk = vectors.register(frame.vectors.junk, number, XMM_BYTES)
        before = argument + junk[len(argument) :]
        after = vectors.register(state, number, XMM_BYTES)
        if after != before and name not in call.options.clobbers:
            broken = call.options.abi.vector_changed(name)
            return Violation(broken.error, broken.what, _changes_vector(number))
    return None


def check_upper_halves(call: Call, dirty_register: int | None) -> Violation | None:
    """`dirty_register` is the last ymm register that was written since any `vzeroupper`."""
    takes_ymm = any(len(value) > XMM_BYTES for value in call.placement.vectors.values())
    if dirty_register is None or takes_ymm or "ymm" in call.options.clobbers:
        return None
    what = (
        f"returned with the upper half of ymm{dirty_register} in use, which slows the SSE code "
        'that runs next: end with vzeroupper. For a result in ymm0, give clobbers="ymm"'
    )
    return Violation(errors.UpperHalvesDirty, what, _has_mnemonic("ret"))


def bad_write(address: int, where: str | None) -> Violation:
    """A write to a fence. `where` describes the address, as `Fences.describe` does."""
    if not where or where[0].isdigit():  # such as "2 bytes past the end of argument 1"
        where = f"memory {where}"
    return Violation(errors.BufferOverrun, f"wrote to {where}", _writes_to(address, 1))


def _changes_register(register: str, at_entry: list[int]) -> IsSuspect:
    def sets_direction_flag(step: Step) -> bool:
        newly_set = step.changes.get("rflags", 0) & ~step.before[RFLAGS]
        return bool(newly_set & DIRECTION_FLAG)

    def overwrites_value_from_entry(step: Step) -> bool:
        index = NAMES.index(register)
        return register in step.changes and step.before[index] == at_entry[index]

    if register == "rflags":
        return sets_direction_flag
    if register == "rsp":
        return lambda step: "rsp" in step.changes
    return overwrites_value_from_entry


def _changes_vector(number: int) -> IsSuspect:
    names, changes_all = {f"xmm{number}", f"ymm{number}"}, _has_mnemonic("vzeroall")
    return lambda step: not names.isdisjoint(step.changes) or changes_all(step)


def _writes_to(start: int, size: int) -> IsSuspect:
    return lambda step: step.wrote(start, size)


def _has_mnemonic(*mnemonics: str) -> IsSuspect:
    return lambda step: step.instruction.mnemonic in mnemonics


def blame(past: Past, name: str, violation: Violation, written: int | None = None) -> errors.Error:
    """The error for a violation by the routine `name`, with the source line that is to blame.

    That is the line of the last suspect instruction, or if none ran recently, of the final `ret`.
    If the violation is a write to the address `written`, the search goes much further back.
    """
    from harness.explain.backtrace import is_return_stub
    from harness.explain.crash import source
    from harness.explain.lookback import Lookback

    lookback = Lookback(past)
    memory = lookback.process.machine.memory
    steps = [step for step in lookback.steps if not is_return_stub(memory, step.address)]
    culprit = next((step for step in reversed(steps) if violation.is_suspect(step)), None)
    if culprit is None and written:
        culprit = lookback.last_write(written, 1)
    if culprit is None and steps:
        culprit = steps[-1]
    lines = [f"{name} {violation.what}."]
    if culprit:
        lines += ["", *source(past.image, culprit.address)]
    return violation.error("\n".join(lines))
