"""Python functions that stand in for routines."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.machine import fpu
from harness.machine.cpu import Machine
from harness.machine.registers import (
    ARGUMENTS,
    CALLEE_SAVED,
    PARTS,
    RFLAGS,
    RIP,
    RSP,
    signed,
)
from harness.testing.arguments import RET, Frame, vector

if TYPE_CHECKING:
    from harness.testing.program import Program

INT3 = b"\xcc"


class Replacement:
    """The function gets as many arguments as it has parameters, as signed integers.

    A parameter named after a register (`edi`, `rax`, `xmm0`) gets that register. What it returns
    goes in rax, or in xmm0 if a float; a dict sets any registers. The others that a callee may
    change come back as junk.
    """

    def __init__(self, program: Program, address: int, function: Callable[..., Any]) -> None:
        from inspect import Parameter, signature

        self._program, self._address, self._function = program, address, function
        self._parameters: list[str] = []
        for name, parameter in signature(function).parameters.items():
            if parameter.kind == Parameter.VAR_POSITIONAL:
                self._parameters += [""] * (len(ARGUMENTS) - len(self._parameters))
            elif parameter.default is Parameter.empty and parameter.kind < Parameter.KEYWORD_ONLY:
                self._parameters.append(name)
        #: The arguments of each call so far.
        self.calls: list[tuple[Any, ...]] = []
        self._hidden = program.replacements.get(address)
        self._original = program.read(address, 1)
        program.replacements[address] = self
        program.write(address, INT3)

    def __enter__(self) -> Replacement:
        return self

    def __exit__(self, *_: object) -> None:
        self._program.replacements.pop(self._address, None)
        if self._hidden:
            self._program.replacements[self._address] = self._hidden
        self._program.write(self._address, self._original)

    def run(self, machine: Machine, frame: Frame) -> None:
        registers, floats = machine.registers, fpu.save(machine.engine)
        self.calls.append(tuple(self._arguments(machine, floats)))
        result = self._function(*self.calls[-1])
        for index in range(RFLAGS + 1):
            if index not in (*CALLEE_SAVED, RSP):
                registers[index] = frame.junk[index]
        if not isinstance(result, dict):
            result = (
                {} if result is None else {"xmm0" if isinstance(result, float) else "rax": result}
            )
        vectors = {}
        for name, value in result.items():
            if name in ("xmm0", "xmm1"):
                vectors[int(name[3])] = vector(value)
            elif isinstance(value, int):
                frame.set_register(name, value)
            else:
                raise UsageError(f"a replacement cannot return {value!r}; see allocate()")
        frame.build_vectors(vectors)
        registers[RIP] = RET

    def _arguments(self, machine: Machine, floats: bytes) -> list[Any]:
        registers, values = machine.registers, list[Any]()
        position = 0
        for name in self._parameters:
            if name.startswith("xmm") and name[3:].isdigit():
                values.append(memoryview(floats)[fpu.XMM0 + 16 * int(name[3:]) :][:8].cast("d")[0])
                continue
            if name in PARTS:
                index, shift, bits = PARTS[name]
                values.append(signed(registers[index] >> shift, bits))
            elif position < len(ARGUMENTS):
                values.append(signed(registers[ARGUMENTS[position]]))
            else:
                slot = registers[RSP] + 8 * (1 + position - len(ARGUMENTS))
                values.append(signed(machine.memory.word(slot)))
            position += 1
        return values
