"""Strict mode for checked calls: attaching it when a call asks for it, and the check for a missing
`vzeroupper`, which only a call from Python gets."""

from __future__ import annotations

from harness.machine import private
from harness.machine.instruction import Instruction
from harness.machine.operands import VECTOR, Register
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.instrument import Instrument
from harness.observe.strict.strict import Strict
from harness.running.run import Run
from harness.testing.fences import Fences
from harness.testing.options import Options
from harness.testing.vectors import YMM_BYTES

#: The address of a byte in the guest: the number of the last ymm register written, or _CLEAN.
_DIRTY_REGISTER = private.state(1)
_CLEAN = 0x7F


class _UpperHalves(Instrument):
    """Keeps _DIRTY_REGISTER up to date.

    A real CPU is slowed by any write to a ymm register, even of zeros. So this goes by the
    instructions that run, and not by what the registers hold.
    """

    counted = False
    key = "upper halves"

    def wants(self, instructions: tuple[Instruction, ...]) -> bool:
        return any(_state_after(each) is not None for each in instructions)

    def after(self, code: Code, instruction: Instruction) -> None:
        state = _state_after(instruction)
        if state is None:
            return
        # Only the last such instruction of a block matters.
        later = (each for each in code.instructions if each.address > instruction.address)
        if all(_state_after(each) is None for each in later):
            code.emit(f"mov byte [{_DIRTY_REGISTER}], {state}")


def _state_after(instruction: Instruction) -> int | None:
    """The value of _DIRTY_REGISTER after an instruction, or None if that leaves it alone."""
    if instruction.encoding != "VEX":
        return None
    if instruction.mnemonic in ("vzeroupper", "vzeroall"):
        return _CLEAN
    match instruction.operands:
        case (Register(kind=kind, size=size, number=number), *_) if kind == VECTOR:
            only_sets_flags = instruction.mnemonic in ("vptest", "vtestps", "vtestpd")
            if size == YMM_BYTES and not only_sets_flags:
                return number
    return None


class StrictCalls:
    """Strict mode, attached to a program for as long as its calls ask for the same strictness."""

    def __init__(self, run: Run, options: Options, fences: Fences) -> None:
        self.strictness = options.strict
        self._machine = run.machine
        self._attachment = run.attach(Strict(run, options.strict, options.abi))
        self.observer = self._attachment.observer
        self.observer.fences = fences
        fences.report_heap_again()
        self._dirty_register = run.machine.private(_DIRTY_REGISTER, 1)
        self._upper_halves = _UpperHalves()
        if self.strictness is True:  # "memory" leaves out the rules about registers.
            run.machine.attach(self._upper_halves)

    def close(self) -> None:
        if self.strictness is True:
            self._machine.detach(self._upper_halves)
        self._attachment.close()

    def begin_call(self, options: Options) -> None:
        self._dirty_register[0] = _CLEAN
        self.observer.begin_call(options.abi)

    def dirty_ymm_register(self) -> int | None:
        """The last ymm register that this call has written, unless a `vzeroupper` came later."""
        number = self._dirty_register[0]
        return None if number == _CLEAN else number
