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
from harness.testing.frame import VECTOR_NAMES, Frame

if TYPE_CHECKING:
    from harness.observe.steps import Step

_ZERO_HALF = bytes(16)


class Finding(NamedTuple):
    error: type[errors.Error]
    what: str  # a sentence without its subject, which is the routine's name
    suspect: Callable[[Step], bool]  # whether an instruction may have caused it


def check_return(call: Call, frame: Frame, after: list[int], state: bytes) -> Finding | None:
    """`after` holds the general registers, and `state` the vector registers."""
    options, before = call.options, call.registers
    if options.clobbers:
        before = [after[i] if NAMES[i] in options.clobbers else old for i, old in enumerate(before)]
    if broken := options.abi.broken_by_return(before, after):
        return Finding(broken.error, broken.what, _changed(broken.register, before))
    if frame.caller_now.tobytes() != frame.caller:
        own = (
            "its home space and its own arguments"
            if options.abi.home_space
            else "its own arguments"
        )
        what = f"wrote to its caller's stack, above its return address and {own}"
        return Finding(errors.CallerStackWritten, what, _wrote(CALLER_START, CALLER_BYTES))
    if not frame.vectors.are_in_order() and (finding := _check_controls(call, frame)):
        return finding
    if options.abi.saved_vectors and (finding := _check_saved_vectors(call, frame, state)):
        return finding
    return _check_upper_halves(call, frame, state) if options.strict is True else None


def _check_controls(call: Call, frame: Frame) -> Finding | None:
    if frame.vectors.controls_changed():
        what = "changed MXCSR or the x87 control word, which belong to the caller"
        return Finding(errors.RegisterClobbered, what, _ran("ldmxcsr", "vldmxcsr", "fldcw"))
    if "x87" in call.options.clobbers:
        return None
    what = (
        "returned with the x87 stack in use: pop what it loaded, or after MMX end with "
        'emms. For a result in st0, or a caller that does the emms, give clobbers="x87"'
    )
    return Finding(errors.RegisterClobbered, what, _ran("ret"))


def _check_saved_vectors(call: Call, frame: Frame, state: bytes) -> Finding | None:
    for name in call.options.abi.saved_vectors:
        number = VECTOR_NAMES[name][0]
        given = call.placement.vectors.get(number, b"")[:16]
        before = given + vectors.register(frame.vectors.junk, number, 16)[len(given) :]
        if vectors.register(state, number, 16) != before and name not in call.options.clobbers:
            broken = call.options.abi.vector_changed(name)
            return Finding(broken.error, broken.what, _changed_vector(number))
    return None


def _check_upper_halves(call: Call, frame: Frame, state: bytes) -> Finding | None:
    """An upper half that holds neither zeros nor our junk was written by a 256-bit instruction."""
    takes_ymm = any(len(value) > 16 for value in call.placement.vectors.values())
    if takes_ymm or "ymm" in call.options.clobbers:
        return None
    for number in range(16):
        junk = vectors.register(frame.vectors.junk, number)[16:]
        if vectors.register(state, number)[16:] not in (_ZERO_HALF, junk):
            what = (
                f"returned with the upper half of ymm{number} in use, which slows the SSE code "
                'that runs next: end with vzeroupper. For a result in ymm0, give clobbers="ymm"'
            )
            return Finding(errors.UpperHalvesDirty, what, _ran("ret"))
    return None


def bad_write(address: int, where: str | None) -> Finding:
    return Finding(errors.BufferOverrun, f"wrote to {_the_byte(where)}", _wrote(address, 1))


def _the_byte(where: str | None) -> str:
    return where if where and not where[0].isdigit() else f"memory {where}"


def _changed(register: str, before: list[int]) -> Callable[[Step], bool]:
    if register == "rflags":
        return lambda step: bool(
            step.changes.get(register, 0) & ~step.before[RFLAGS] & DIRECTION_FLAG
        )
    if register == "rsp":
        return lambda step: register in step.changes
    index = NAMES.index(register)
    return lambda step: register in step.changes and step.before[index] == before[index]


def _changed_vector(number: int) -> Callable[[Step], bool]:
    return lambda step: f"xmm{number}" in step.changes or f"ymm{number}" in step.changes


def _wrote(start: int, size: int) -> Callable[[Step], bool]:
    return lambda step: step.wrote(start, size)


def _ran(*mnemonics: str) -> Callable[[Step], bool]:
    return lambda step: step.instruction.mnemonic in mnemonics


def blame(past: Past, name: str, finding: Finding, written: int | None = None) -> errors.Error:
    """The error, at the last suspect instruction; or, if that was too long ago, at the `ret`.

    If the finding is a write to the address `written`, the search goes much further back.
    """
    from harness.explain.backtrace import is_python
    from harness.explain.crash import source
    from harness.explain.lookback import Lookback

    lookback = Lookback(past)
    steps = [s for s in lookback.steps if not is_python(lookback.process.machine.memory, s.address)]
    found = next((step for step in reversed(steps) if finding.suspect(step)), None)
    found = found or (lookback.last_write(written, 1) if written else None)
    found = found or (steps[-1] if steps else None)
    where = ["", *source(past.image, found.address)] if found else []
    return finding.error("\n".join([f"{name} {finding.what}.", *where]))
