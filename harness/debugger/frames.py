"""The call stack, and what each word of the stack is."""

from __future__ import annotations

from typing import NamedTuple

from harness.debugger.execution import Execution
from harness.explain.backtrace import Call, backtrace, is_python
from harness.machine.operands import Register
from harness.observe.routines import Routines

OUTERMOST_WORDS = 8
_KEPT_BY_CALLEE = ("rbx", "rbp", "r12", "r13", "r14", "r15")


class Frame(NamedTuple):
    name: str
    address: int  # rip in the innermost frame; in the others, the call that has not returned
    call: Call | None  # the one that made it


class Stack:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._routines = Routines(execution.image, execution.memory)

    def frames(self, rip: int, has_returned: bool = False) -> list[Frame]:
        """The innermost first. Those of the C library's start-up code are left out."""
        image, memory = self._execution.image, self._execution.memory
        frames = []
        rsp = self._execution.rsp
        calls = [] if has_returned else backtrace(image, memory, rip, rsp, self._routines)
        for call in (*calls, None):
            symbol = image.symbols.around(rip)
            frames.append(Frame(symbol.name if symbol else hex(rip), rip, call))
            if call is None or is_python(memory, call.site) or self._is_first_main(frames[-1]):
                break
            rip = call.site
        return frames

    def _is_first_main(self, frame: Frame) -> bool:
        lines = self._execution.image.lines
        return frame.name == "main" and not (frame.call and lines.at(frame.call.site))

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
        body = self._routines.body(call.entry) if call.entry else {}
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
