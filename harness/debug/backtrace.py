"""Who called whom, with no frame pointer and no unwind tables.

The stack also holds return addresses that are left over from earlier calls. So a word counts only
if it follows a call whose target leads to the frame below, having pushed just that much.
"""

from __future__ import annotations

from typing import NamedTuple

from harness.binary.elf import EXECUTE, Image
from harness.debug.routines import Routines
from harness.machine.memory import Memory

MAX_FRAMES = 200
MAX_FRAME_BYTES = 1 << 20


class Frame(NamedTuple):
    address: int  # of the instruction that is running in it
    entry: int | None  # of its routine
    slot: int | None  # where its return address is


def backtrace(image: Image, memory: Memory, rip: int, rsp: int) -> list[Frame]:
    routines, frames = Routines(image, memory), list[Frame]()
    if not memory.region(rsp):  # It has run off the stack's end.
        rsp = next((region.start for region in memory.regions if region.start > rsp), rsp)
    stack = memoryview(memory.peek(rsp, 8 * MAX_FRAME_BYTES))
    words, used = stack[: len(stack) & -8].cast("Q"), 0
    while len(frames) < MAX_FRAMES:
        found = _caller(image, memory, routines, rip, words[used:][: MAX_FRAME_BYTES // 8])
        if found is None:
            return [*frames, Frame(rip, None, None)]
        index, call, entry = found
        frames.append(Frame(rip, entry, rsp + 8 * (used + index)))
        rip, used = call, used + index + 1
    return frames


def _caller(
    image: Image, memory: Memory, routines: Routines, rip: int, words: memoryview
) -> tuple[int, int, int | None] | None:
    """The index of the word that is the return address, the call, and its target."""
    code = [region for region in memory.regions if region.access & EXECUTE]
    symbol = image.symbols.around(rip)
    plausible = None
    for index, word in enumerate(words):
        if not any(region.start < word <= region.end for region in code):
            continue
        call = routines.call_before(word)
        if call is None:
            continue
        entry = call.target if call.target is not None else symbol and symbol.address
        depth = routines.body(entry).get(rip) if entry else None
        if depth and depth.rsp in (None, 8 * index):
            return index, call.address, entry
        # Code that only a jump table reaches is in no body.
        if depth or call.target is None or (symbol and symbol.address == entry):
            plausible = plausible or (index, call.address, entry)
        if plausible and index > plausible[0] + 512:
            break
    return plausible
