"""The call stack, and what each word of the stack is."""

from __future__ import annotations

from typing import NamedTuple

from harness.debugger.execution import Execution
from harness.explain.backtrace import MAX_CALLS, Call, caller_of, is_return_stub
from harness.machine.instruction import CALL, RETURN, Instruction
from harness.machine.operands import Register
from harness.machine.registers import RSP
from harness.observe import handlers
from harness.observe.routines import Routines

OUTERMOST_WORDS = 8
LIBRARY_STACK_BYTES = 128 << 10
_KEPT_BY_CALLEE = ("rbx", "rbp", "r12", "r13", "r14", "r15")


class Frame(NamedTuple):
    name: str
    address: int  # rip in the innermost frame; in the others, the call that has not returned
    call: Call | None  # the one that made it


class Stack:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._routines = Routines(execution.image, execution.memory)
        self._code: dict[int, list[Instruction]] = {}

    def frames(self, rip: int, has_returned: bool = False) -> list[Frame]:
        """The innermost first. A call of the C library is one frame, and what it does to call
        `main` is none."""
        rsp, memory = self._execution.rsp, self._execution.memory
        if has_returned:
            return [Frame(self._name(rip), rip, None)]
        done = self._execution.instruction(rip) if rip != self._execution.rip else None
        if done and done.flow in (CALL, RETURN):  # It is to blame, and has moved rsp already.
            rsp += 8 if done.flow == CALL else -8
        if not memory.region(rsp):  # It has run off the stack's end.
            rsp = next((region.start for region in memory.regions if region.start > rsp), rsp)
        return self._from(rip, rsp)

    def _from(self, rip: int, rsp: int) -> list[Frame]:
        image, memory = self._execution.image, self._execution.memory
        frames: list[Frame] = []
        while len(frames) < MAX_CALLS:
            if image.is_library(rip) and (rest := self._from_library(rip, rsp)):
                return frames + rest
            call = (
                None if rip == image.entry else caller_of(image, memory, self._routines, rip, rsp)
            )
            frames.append(Frame(self._name(self._entry(rip, call) or rip), rip, call))
            if call is None or self._is_outermost(frames[-1]):
                break
            saved = handlers.interrupted(memory, call.slot) if call.is_signal else None
            rip, rsp = call.site, saved[RSP] if saved else call.slot + 8
        return frames

    def _from_library(self, rip: int, rsp: int) -> list[Frame]:
        """The user's call that led here is the first on the stack whose own callers add up.
        Others are left over from calls that have returned."""
        image = self._execution.image
        stack = memoryview(self._execution.memory.peek(rsp, LIBRARY_STACK_BYTES))
        first: list[Frame] = []
        for index, word in enumerate(stack[: len(stack) & -8].cast("Q")):
            if image.is_library(word - 1) or not image.lines.at(word - 1):
                continue
            call = self._routines.call_before(word)
            if call and (call.target is None or image.is_library(call.target)):
                name = image.library_name(call.target or 0) or self._name(rip)
                made = Call(call.address, None, rsp + 8 * index)
                frames = [Frame(name, rip, made), *self._from(made.site, made.slot + 8)]
                if self._is_outermost(frames[-1]) or len(frames) >= MAX_CALLS:
                    return frames
                first = first or frames
        return first

    def _entry(self, rip: int, call: Call | None) -> int | None:
        """Where the routine began. The nearest label may be only that of a loop inside it."""
        image = self._execution.image
        symbol = image.symbols.around(rip)
        if symbol and symbol.declared:
            return symbol.address
        is_direct = call is not None and not image.is_library(call.site)
        for entry in (call.entry if call and is_direct else None, image.user_entry):
            if entry and rip in self._routines.body(entry, tail_calls=False):
                return entry
        return symbol.address if symbol else None

    def code_of(self, frame: Frame) -> list[Instruction]:
        """The instructions of its routine, by address."""
        entry = self._entry(frame.address, frame.call) or frame.address
        if entry not in self._code:
            found = map(self._execution.instruction, sorted(self._routines.body(entry, False)))
            self._code[entry] = [each for each in found if each]
        return self._code[entry]

    def _name(self, address: int) -> str:
        symbol = self._execution.image.symbols.around(address)
        return symbol.name if symbol else hex(address)

    def _is_outermost(self, frame: Frame) -> bool:
        image, call = self._execution.image, frame.call
        if call is None:
            return frame.address in self._routines.body(image.user_entry)
        from_start_up = frame.name == "main" and image.is_library(call.site)
        return from_start_up or is_return_stub(self._execution.memory, call.site)

    def words(self, frames: list[Frame]) -> list[range]:
        """The addresses of each frame's words. Of the outermost, just the first few."""
        low, found = self._execution.rsp, []
        for frame in frames:
            high = frame.call.slot + 8 if frame.call else low + 8 * OUTERMOST_WORDS
            readable = self._execution.memory.reach(low, max(high - low, 0))
            found.append(range(low, low + readable - 7, 8))
            low = high
        return found

    def call_before(self, address: int) -> int | None:
        """The call instruction that returns to this address."""
        call = self._routines.call_before(address)
        return call.address if call else None

    def roles(self, frame: Frame) -> dict[int, str]:
        """The addresses of a frame's return address and pushed registers, each with its role."""
        call = frame.call
        if call is None:
            return {}
        roles = {call.slot: "signal frame" if call.is_signal else "return address"}
        entry = self._entry(frame.address, call)
        body = self._routines.body(entry) if entry else {}
        for address in sorted(each for each in body if each < frame.address):
            instruction, depth = self._execution.instruction(address), body[address].rsp
            if instruction is None or depth is None or "rsp" not in instruction.uses:
                continue
            # Whatever lies below rsp has been popped, and its place may be used again.
            roles = {slot: role for slot, role in roles.items() if slot >= call.slot - depth}
            if instruction.mnemonic == "push" and isinstance(instruction.operands[0], Register):
                name = instruction.operands[0].name
                verb = "saved" if name in _KEPT_BY_CALLEE else "pushed"
                roles[call.slot - depth - 8] = f"{verb} {name}"
        return roles
