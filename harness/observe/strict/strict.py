"""Strict mode: the calling convention at every call, and a check on every access to memory."""

from __future__ import annotations

from typing import Any

from harness import errors
from harness.explain.crash import source
from harness.linux.process import Process
from harness.linux.start import STACK_BOTTOM, STACK_SIZE, STACK_TOP
from harness.machine.decode import Instruction
from harness.machine.registers import DIRECTION_FLAG, RFLAGS, RSP
from harness.observe.flow import CALL, JUMP, Activation, Flow
from harness.observe.strict.overruns import Overruns
from harness.observe.strict.rules import Strictness, broken_by_return
from harness.observe.strict.system_calls import SystemCalls

SHOWN_CALLERS = 8
OWN_CONVENTION = 'For code with a convention of its own: --strict-memory, or strict="memory".'
_DISCARDS = {f"pop {name}" for name in ("rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")}
_WRITTEN = [b"\1" * size for size in range(17)]


class Strict(Flow):
    def __init__(self, process: Process, strictness: Strictness = True) -> None:
        if strictness not in (True, "memory"):
            raise errors.UsageError(f'strict is True, False or "memory", not {strictness!r}')
        super().__init__(process)
        self.strictness = strictness
        self._convention = strictness != "memory"
        self.overruns = Overruns(self)
        self._system_calls = SystemCalls(self)
        self._written = bytearray(STACK_SIZE)  # 1 for each byte of the stack that holds a value
        self._lowest = STACK_SIZE
        self._on_write(self.machine.registers[RSP], STACK_TOP - self.machine.registers[RSP])

    def listeners(self) -> list[tuple[list[Any], Any]]:
        own = (self.machine.memory.write_listeners, self._on_write)
        return [*super().listeners(), own, *self._system_calls.listeners()]

    def attach(self) -> None:
        super().attach()
        self.observer.accesses(self._on_access)

    def begin_call(self) -> None:
        super().begin_call()
        self.overruns.forget()
        rsp = self.machine.registers[RSP]
        self._on_write(rsp, min(STACK_TOP - rsp, 1 << 16))
        self._forget_below(rsp)

    def violation(self, kind: type[errors.Error], address: int, what: str) -> errors.Error:
        """`what` follows the name of the routine."""
        image = self.image
        entry = self.stack[-1].entry if self.stack else image.entry
        sites = [each.site for each in reversed(self.stack) if each.site][:SHOWN_CALLERS]
        callers = [f"  called from {image.place(site.address)}" for site in sites]
        title = f"{image.symbols.name(entry)} {what}."
        own = kind in (errors.StackMisaligned, errors.RegisterClobbered)
        advice = ["", OWN_CONVENTION] * own
        return kind("\n".join([title, "", *source(image, address), *callers, *advice]))

    def entered(self, activation: Activation) -> None:
        if activation.kind != CALL or activation.site is None:
            return
        self._forget_below(activation.slot)
        if not self._convention:
            return
        callee = f"calls {self.image.symbols.name(activation.entry)}"
        if (activation.slot + 8) % 16:
            self.stack.pop()
            what = f"with rsp {(activation.slot + 8) % 16} past a multiple of 16"
            rule = "the stack must be 16-byte aligned at every call"
            raise self.violation(
                errors.StackMisaligned, activation.site.address, f"{callee} {what}: {rule}"
            )
        if activation.registers[RFLAGS] & DIRECTION_FLAG:
            self.stack.pop()
            what = f"{callee} with the direction flag set: it must be clear at every call"
            raise self.violation(errors.DirectionFlagSet, activation.site.address, what)

    def left(self, activation: Activation) -> None:
        registers = self.machine.registers
        # One that was abandoned, as by longjmp, never returned.
        if activation.kind != CALL or (self.stack and self.stack[-1].slot < registers[RSP]):
            return
        self._forget_below(registers[RSP])
        if self._convention and (broken := broken_by_return(activation.registers, registers)):
            self.stack.append(activation)
            raise self.violation(broken[0], self.recent[-1].instructions[-1].address, broken[1])

    def strayed(self, ret: Instruction) -> None:
        if self.stack and not all(each.kind == JUMP for each in self.stack):
            extra = self.stack[-1].slot + 8 - self.machine.registers[RSP]
            slip = "a push without its pop" if extra > 0 else "a pop without its push"
            what = f"reached ret with rsp {abs(extra)} bytes from its return address: {slip}"
            raise self.violation(errors.StackImbalance, ret.address, what)

    def _forget_below(self, rsp: int) -> None:
        offset = rsp - STACK_BOTTOM
        if self._lowest < offset <= STACK_SIZE:
            self._written[self._lowest : offset] = bytes(offset - self._lowest)
            self._lowest = offset

    def _on_write(self, address: int, size: int) -> None:
        offset = address - STACK_BOTTOM
        if 0 <= offset <= STACK_SIZE - size:
            self._written[offset : offset + size] = b"\1" * size
            self._lowest = min(self._lowest, offset)

    def _on_access(self, rip: int, writes: bool, address: int, size: int, _value: int) -> None:
        offset = address - STACK_BOTTOM
        if offset < 0:
            self.overruns.check(rip, writes, address, size)
        elif writes:
            self._check_owner(rip, address, address + size)
            self._written[offset : offset + size] = _WRITTEN[size]
            if offset < self._lowest:
                self._lowest = offset
        elif self._written.find(0, offset, offset + size) >= 0 and not self._discards(rip):
            self.machine.refresh()
            where = f"[rsp{address - self.machine.registers[RSP]:+}]"
            what = f"reads {size} bytes at {where}, but not all of that stack has been written"
            raise self.violation(errors.UnwrittenStackRead, rip, what)

    def _discards(self, rip: int) -> bool:
        """`pop rcx` is a short way to write `add rsp, 8`."""
        block = self.recent[-1].instructions
        return any(each.address == rip and each.text in _DISCARDS for each in block)

    def _check_owner(self, rip: int, address: int, end: int) -> None:
        """A callee may write its caller's stack through a pointer, but never a return address."""
        if self.stack and end > self.stack[-1].slot:
            for activation in reversed(self.stack):
                if activation.slot >= end:
                    break
                if activation.kind == CALL and address < activation.slot + 8:
                    name = self.image.symbols.name(activation.entry)
                    what = f"overwrites the return address of {name}"
                    raise self.violation(errors.CallerStackWritten, rip, what)
