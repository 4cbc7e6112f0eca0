"""Who called whom, with no frame pointer and no unwind tables.

The stack also holds return addresses that are left over from earlier calls. So a word counts only
if it follows a call whose target leads to the frame below, having pushed just that much.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE, Image
from harness.machine.memory import Memory
from harness.machine.registers import RIP, RSP
from harness.observe import handlers
from harness.observe.routines import Routines

MAX_CALLS, SHOWN_CALLS = 200, 12
MAX_FRAME_BYTES = 1 << 20
PATIENCE = 512  # words to search for a certain caller, beyond a plausible one


class Call(NamedTuple):
    """One that has not returned."""

    site: int  # the call, or the instruction before which a signal came
    entry: int | None
    slot: int  # where its return address is
    is_signal: bool = False
    seen: bool = False  # as it was made, rather than read from the stack


def is_return_stub(memory: Memory, address: int) -> bool:
    """Whether a routine that returns there returns to a call from Python."""
    region = memory.region(address)
    return bool(region and region.name == "return")


def backtrace(
    image: Image, memory: Memory, rip: int, rsp: int, routines: Routines | None = None
) -> list[Call]:
    """The innermost first. Give `routines` to reuse what it has worked out before."""
    routines, calls = routines or Routines(image, memory), list[Call]()
    if not memory.region(rsp):  # It has run off the stack's end.
        rsp = next((region.start for region in memory.regions if region.start > rsp), rsp)
    while len(calls) < MAX_CALLS and rip != image.entry and not is_return_stub(memory, rip):
        if not (call := caller_of(image, memory, routines, rip, rsp)):
            break
        calls.append(call)
        saved = handlers.interrupted(memory, call.slot) if call.is_signal else None
        rip, rsp = call.site, saved[RSP] if saved else call.slot + 8
    return calls


def _stack_words(memory: Memory, rsp: int) -> Iterator[int]:
    """From rsp upwards, read a page at a time."""
    for address in range(rsp, rsp + MAX_FRAME_BYTES, PAGE):
        piece = memory.peek(address, PAGE)
        yield from memoryview(piece)[: len(piece) & -8].cast("Q")
        if len(piece) < PAGE:
            return


def caller_of(image: Image, memory: Memory, routines: Routines, rip: int, rsp: int) -> Call | None:
    """The call that led to the routine which is at `rip` with this `rsp`."""
    code = [region for region in memory.regions if region.access & EXECUTE]
    symbol = image.symbols.around(rip)
    plausible = None
    for index, word in enumerate(_stack_words(memory, rsp)):
        slot = rsp + 8 * index
        if plausible and slot > plausible.slot + 8 * PATIENCE:
            break
        if not any(region.start <= word <= region.end for region in code):
            continue
        saved = handlers.interrupted(memory, slot)
        call = routines.call_before(word)
        if saved:
            site, target = saved[RIP], None
        elif is_return_stub(memory, word):
            site, target = word, None
        elif call:
            site, target = call.address, routines.destination(call)
        else:
            continue
        entry = target or (symbol.address if symbol else None)
        depth = routines.body(entry).get(rip) if entry else None
        found = Call(site, entry, slot, bool(saved))
        if depth and depth.rsp in (None, 8 * index):
            return found
        # Code that only a jump table reaches is in no body.
        if depth or target is None or (symbol and symbol.address == entry):
            plausible = plausible or found
    return plausible


def describe(image: Image, memory: Memory, rip: int, calls: Sequence[Call]) -> list[str]:
    """A line for each frame. The frames inside one call of the C library share a line."""
    calls = [call for call in calls if not is_return_stub(memory, call.site)]
    frames = [(rip, ""), *((c.site, ", where a signal came" if c.is_signal else "") for c in calls)]
    places = []
    for in_library, run in groupby(frames, key=lambda frame: image.is_library(frame[0])):
        addresses = list(run)
        if not in_library:
            places += [image.place(address) + remark for address, remark in addresses]
        elif addresses[-1] is not frames[-1] or not places:  # Leave out what called `main`.
            outermost = image.symbols.name(addresses[-1][0]).partition("+")[0]
            places.append(f"{outermost}, in the C library{addresses[0][1]}")
    counted = ((place, len(list(group))) for place, group in groupby(places))
    lines = [f"{place}, {times} times" if times > 1 else place for place, times in counted]
    if len(calls) >= MAX_CALLS:
        lines[-1] = lines[-1].replace(" times", " times or more")
    if len(lines) > SHOWN_CALLS or len(calls) >= MAX_CALLS:
        return [*lines[:SHOWN_CALLS], "..."]
    return lines
