"""Recording a checked call, so that the debugger can replay it."""

from __future__ import annotations

from harness.debugger.buffers import as_variable
from harness.debugger.calls import RecordedCall
from harness.linux.process import Process
from harness.observe.strict.strict import Strict
from harness.running.run import Run
from harness.testing.call import Call
from harness.testing.fences import Fences
from harness.testing.heap import Heap


def start_recording(process: Process, call: Call, heap: Heap) -> RecordedCall:
    """The process must be at the routine's entry."""

    def attach_strict_mode(replay: Run) -> None:
        strict = replay.attach(Strict(replay, call.options.strict, call.options.abi)).observer
        strict.fences = Fences(heap, call.buffers)
        strict.begin_call()

    variables = [
        as_variable(block.name, block.origin + block.low, block.high - block.low, block.source)
        for block in call.buffers.blocks
    ]
    return RecordedCall(process, attach_strict_mode if call.options.strict else None, variables)
