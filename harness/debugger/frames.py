"""The stack frames of a stopped program, and the role of each word in them."""

from __future__ import annotations

from typing import NamedTuple

from harness.debugger.execution import Execution
from harness.explain.backtrace import (
    MAX_CALLS,
    Call,
    caller_of,
    callers_rsp,
    is_return_stub,
    quadwords,
    within_the_stack,
)
from harness.machine.conventions import SYSTEM_V
from harness.machine.instruction import CALL, RETURN, Instruction
from harness.machine.operands import Register
from harness.machine.registers import NAMES
from harness.observe.routines import Routines

OUTERMOST_WORDS = 8  # that are shown of a frame with no return address to mark its end
LIBRARY_STACK_BYTES = 128 << 10  # that are searched for the user's call into the C library
_CALLEE_SAVED = [NAMES[index] for index in SYSTEM_V.callee_saved]


class Frame(NamedTuple):
    """A routine that is running, or is waiting for a call to return."""

    name: str
    address: int  # rip in the innermost frame; in the others, the call that has not returned
    call: Call | None  # the call that created this frame, if there is one


class Stack:
    """Works out the frames from the stack's contents and an analysis of the code."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._routines = Routines(execution.image, execution.memory)
        self._code: dict[int, list[Instruction]] = {}

    def frames(self, rip: int, has_returned: bool = False) -> list[Frame]:
        """The frames, the innermost first.

        A call of the C library is one frame, and the library's code that calls `main` has none.
        `has_returned` means that `rip` is the `ret` which ended the run, so the stack is gone.
        """
        if has_returned:
            name = self._symbol_name(self._routine_entry(rip, call=None) or rip)
            return [Frame(name, rip, call=None)]
        rsp = self._execution.rsp
        # If `rip` is an instruction that has run already, undo its effect on rsp.
        completed = self._execution.instruction(rip) if rip != self._execution.rip else None
        if completed and completed.flow == CALL:
            rsp += 8
        elif completed and completed.flow == RETURN:
            rsp -= 8
        return self._frames_from(rip, within_the_stack(self._execution.memory, rsp))

    def _frames_from(self, rip: int, rsp: int) -> list[Frame]:
        """The frame of the routine that is at `rip` with this `rsp`, and those of its callers."""
        image, memory = self._execution.image, self._execution.memory
        frames: list[Frame] = []
        while len(frames) < MAX_CALLS:
            if image.is_library(rip) and (rest := self._frames_from_library(rip, rsp)):
                return frames + rest
            call = None
            if rip != image.entry:
                call = caller_of(image, memory, self._routines, rip, rsp)
            name = self._symbol_name(self._routine_entry(rip, call) or rip)
            frames.append(Frame(name, rip, call))
            if call is None or self._is_outermost(frames[-1]):
                break
            rip, rsp = call.site, callers_rsp(memory, call)
        return frames

    def _frames_from_library(self, rip: int, rsp: int) -> list[Frame]:
        """The frames when `rip` is in the C library, whose own calls are too hard to follow.

        The stack is searched for a return address into the user's code. Some of those are left
        over from earlier calls, so the one taken is the first whose callers lead back to the start.
        """
        image = self._execution.image
        stack = quadwords(self._execution.memory.peek(rsp, LIBRARY_STACK_BYTES))
        best_guess: list[Frame] = []
        for index, word in enumerate(stack):
            if image.is_library(word - 1) or not image.lines.at(word - 1):
                continue
            instruction = self._routines.call_before(word)
            if instruction and (instruction.target is None or image.is_library(instruction.target)):
                name = image.library_name(instruction.target or 0) or self._symbol_name(rip)
                call = Call(site=instruction.address, entry=None, slot=rsp + 8 * index)
                frames = [Frame(name, rip, call), *self._frames_from(call.site, call.slot + 8)]
                if self._is_outermost(frames[-1]) or len(frames) >= MAX_CALLS:
                    return frames
                best_guess = best_guess or frames
        return best_guess

    def _routine_entry(self, rip: int, call: Call | None) -> int | None:
        """The start of the routine that holds `rip`. The nearest label may only be that of a
        loop.
        """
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
        """The instructions of a frame's routine, in the order of their addresses."""
        entry = self._routine_entry(frame.address, frame.call) or frame.address
        if entry not in self._code:
            addresses = sorted(self._routines.body(entry, tail_calls=False))
            instructions = map(self._execution.instruction, addresses)
            self._code[entry] = [each for each in instructions if each]
        return self._code[entry]

    def code_around(self, frame: Frame) -> tuple[list[Instruction], list[Instruction]]:
        """Those instructions in two lists: before the frame's address, and from there on."""
        code = self.code_of(frame)
        before = [each for each in code if each.address < frame.address]
        return before, code[len(before) :]

    def _symbol_name(self, address: int) -> str:
        symbol = self._execution.image.symbols.around(address)
        return symbol.name if symbol else hex(address)

    def _is_outermost(self, frame: Frame) -> bool:
        image, call = self._execution.image, frame.call
        if call is None:
            return frame.address in self._routines.body(image.user_entry)
        from_start_up = frame.name == "main" and image.is_library(call.site)
        return from_start_up or is_return_stub(self._execution.memory, call.site)

    def words(self, frames: list[Frame]) -> list[range]:
        """For each frame, the addresses of its words."""
        low, found = self._execution.rsp, []
        for frame in frames:
            high = frame.call.slot + 8 if frame.call else low + 8 * OUTERMOST_WORDS
            readable = self._execution.memory.reach(low, max(high - low, 0))
            found.append(range(low, low + readable // 8 * 8, 8))
            low = high
        return found

    def call_before(self, address: int) -> int | None:
        """The address of the call instruction that returns to `address`, if there is one."""
        call = self._routines.call_before(address)
        return call.address if call else None

    def roles(self, frame: Frame) -> dict[int, str]:
        """Words such as "return address" or "saved rbx", by the address that each describes."""
        call = frame.call
        if call is None:
            return {}
        roles = {call.slot: "signal frame" if call.is_signal else "return address"}
        entry = self._routine_entry(frame.address, call)
        body = self._routines.body(entry) if entry else {}
        for address in sorted(each for each in body if each < frame.address):
            instruction, depth = self._execution.instruction(address), body[address].rsp
            if instruction is None or depth is None or "rsp" not in instruction.uses:
                continue
            # Whatever lies below rsp has been popped, and its place may be used again.
            roles = {slot: role for slot, role in roles.items() if slot >= call.slot - depth}
            if instruction.mnemonic == "push" and isinstance(instruction.operands[0], Register):
                name = instruction.operands[0].name
                verb = "saved" if name in _CALLEE_SAVED else "pushed"
                roles[call.slot - depth - 8] = f"{verb} {name}"
        return roles
