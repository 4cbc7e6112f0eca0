"""Steps by line and by call, in both directions.

Code that has no source, such as the C library, is stepped over.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from harness.debugger.execution import Execution
from harness.debugger.frames import Stack
from harness.debugger.sources import Sources
from harness.debugger.stops import Condition, Reason, Stop, Triggers, always
from harness.errors import UsageError
from harness.explain.backtrace import Call
from harness.machine.instruction import CALL, NEXT, RETURN


class Stepping:
    """The stepping commands. Each also stops for the user's breakpoints and watchpoints."""

    def __init__(
        self, execution: Execution, sources: Sources, stack: Stack, triggers: Callable[[], Triggers]
    ) -> None:
        self._execution, self._sources, self._stack = execution, sources, stack
        self._triggers = triggers
        #: Set this when the triggers change during a run. The run pauses, and goes on with them.
        self.has_new_triggers = False

    def run(self, backwards: bool, goals: Collection[int] = (), when: Condition = always) -> Stop:
        """Run until a breakpoint, or until one of the addresses `goals` is reached while `when`
        holds. Reaching a goal counts as a STEP."""
        while True:
            stop = self._run(backwards, goals, when)
            if not (stop.reason is Reason.PAUSED and self.has_new_triggers):
                return stop

    def _run(self, backwards: bool, goals: Collection[int], when: Condition) -> Stop:
        self.has_new_triggers = False
        execution = self._execution
        breakpoints, watchpoints = self._triggers()
        addresses = dict(breakpoints)
        for goal in goals:
            addresses[goal] = _either(breakpoints[goal], when) if goal in breakpoints else when
        triggers = Triggers(addresses, watchpoints)
        stop = execution.backwards(triggers) if backwards else execution.forwards(triggers)
        if stop.reason is not Reason.BREAKPOINT:
            return stop
        if backwards:
            execution.back_to_first_round()
        return stop if self.at_breakpoint() else Stop(Reason.STEP)

    def _run_forwards_to(self, goals: Collection[int], when: Condition = always) -> Stop:
        return self.run(backwards=False, goals=goals, when=when)

    def _run_backwards_to(self, goals: Collection[int], when: Condition) -> Stop:
        return self.run(backwards=True, goals=goals, when=when)

    def at_breakpoint(self) -> bool:
        condition = self._triggers().addresses.get(self._execution.rip)
        return condition is not None and condition()

    def _rsp_at_least(self, lowest: int) -> Condition:
        """A condition that tells this call of a routine from the deeper ones of a recursion."""
        return lambda: self._execution.rsp >= lowest

    def _has_source(self, address: int) -> bool:
        return self._sources.line_at(address) is not None

    def _is_in_library_call(self) -> bool:
        rip = self._execution.rip
        if self._has_source(rip) or not self._execution.image.is_library(rip):
            return False
        return any(self._has_source(frame.address) for frame in self._stack.frames(rip))

    # Forwards

    def instruction(self, over: bool) -> Stop:
        """Step one instruction. All the rounds of a `rep` count as one."""
        execution = self._execution
        if execution.waiting:
            return self._run_instructions(0)  # This only finishes the system call.
        instruction = execution.instruction()
        if instruction and (instruction.repeats or (over and instruction.flow == CALL)):
            return self._run_forwards_to([instruction.end], self._rsp_at_least(execution.rsp))
        return self._run_instructions(1)

    def _run_instructions(self, count: int) -> Stop:
        self.has_new_triggers = False
        triggers = Triggers(watchpoints=self._triggers().watchpoints)
        stop = self._execution.forwards(triggers, steps=count)
        if stop.reason is Reason.PAUSED and self.has_new_triggers:
            return self._run_instructions(0)
        return stop

    def line(self, over: bool) -> Stop:
        """Step to the start of the next line to run."""
        execution, sources = self._execution, self._sources
        if self._is_in_library_call():
            return self._run_to_source(over)
        line = None if execution.waiting else sources.line_at(execution.rip)
        while True:
            stop = self.instruction(over)
            if line is None or stop.reason is not Reason.STEP:
                return stop
            if not self._has_source(execution.rip):
                return self._run_to_source(over)
            if sources.begins_line(execution.rip) or sources.line_at(execution.rip) != line:
                return stop
            if self.at_breakpoint():
                return Stop(Reason.BREAKPOINT)

    def _run_to_source(self, over: bool) -> Stop:
        """Run until the library returns to the user's code, or calls it back."""
        execution = self._execution
        top = execution.memory.peek(execution.rsp, 8)  # the return address, at a routine's entry
        sites = [frame.address for frame in self._stack.frames(execution.rip)[1:]]
        calls = (execution.instruction(site) for site in sites)
        goals = [int.from_bytes(top, "little"), *(call.end for call in calls if call)]
        if not over:
            goals += [symbol.address for symbol in execution.image.symbols.outer if symbol.code]
        return self._run_forwards_to([goal for goal in goals if self._has_source(goal)])

    def out(self, backwards: bool, level: int = 0) -> Stop:
        """Leave the frame at `level`: by its return, or backwards to its call."""
        execution = self._execution
        frames = self._stack.frames(execution.rip)
        frame = frames[min(level, len(frames) - 1)]
        if frame.call is None:
            raise UsageError(f"{frame.name} was not called, so there is no stepping out of it")
        if backwards:
            return self._back_to_call(frame.call)
        call = frame.call
        goal = call.site if call.is_signal else execution.memory.word(call.slot)
        stop = self._run_forwards_to([goal], self._rsp_at_least(call.slot + 8))
        lost_source = self._has_source(frame.address) and not self._has_source(execution.rip)
        return (
            self._run_to_source(over=True) if stop.reason is Reason.STEP and lost_source else stop
        )

    # Backwards

    def _back_to_call(self, call: Call) -> Stop:
        if not call.is_signal or call.entry is None:
            return self._run_backwards_to([call.site], self._rsp_at_least(call.slot + 8))
        # A signal has no call, so go to its handler's entry, and then one step further.
        stop = self._run_backwards_to([call.entry], self._rsp_at_least(call.slot))
        return self._execution.step_back() if stop.reason is Reason.STEP else stop

    def instruction_back(self, over: bool) -> Stop:
        execution = self._execution
        came_from = execution.rip
        stop = execution.step_back(self._triggers())
        if stop.reason is not Reason.STEP:
            return stop
        execution.back_to_first_round()
        instruction = execution.instruction()
        is_at_ret = instruction is not None and instruction.flow == RETURN
        if over and is_at_ret and (site := self._stack.call_before(came_from)) is not None:
            return self._run_backwards_to([site], self._rsp_at_least(execution.rsp + 8))
        return stop

    def line_back(self, over: bool) -> Stop:
        execution, sources = self._execution, self._sources
        has_ended = not execution.run.running
        wants_source = self._has_source(execution.rip) or has_ended or self._is_in_library_call()
        stop = self.instruction_back(over)
        if stop.reason is Reason.STEP and wants_source and not self._has_source(execution.rip):
            stop = self.back_to_source(self._triggers())
        while stop.reason is Reason.STEP and self._has_source(execution.rip):
            if sources.begins_line(execution.rip):
                break
            stop = self.instruction_back(over)
        return stop

    def back_to_source(self, triggers: Triggers) -> Stop:
        """Go back to the call, jump or return by which the run last left the user's code."""
        ran = self._execution.code_that_ran()
        exits = [
            each.address for each in ran if each.flow != NEXT and self._has_source(each.address)
        ]
        if not exits:
            return Stop(Reason.STEP)
        addresses = {**triggers.addresses, **dict.fromkeys(exits, always)}
        stop = self._execution.backwards(triggers._replace(addresses=addresses))
        return Stop(Reason.STEP) if stop.reason is Reason.BREAKPOINT else stop


def _either(first: Condition, second: Condition) -> Condition:
    return lambda: first() or second()
