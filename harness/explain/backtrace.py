"""Finds the chain of callers on a stack, with no frame pointer and no unwind tables.

The stack also holds return addresses that are left over from earlier calls. So a word counts as the
return address only if it points just past a call, that call's target leads to the current
instruction, and the pushes on the way account for the word's distance from rsp.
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

MAX_CALLS = 200  # that are searched for
SHOWN_CALLS = 12
MAX_FRAME_BYTES = 1 << 20
#: After a plausible return address, this many more words are searched for a certain one.
EXTRA_WORDS = 512


class Call(NamedTuple):
    """A call that has not returned, or a signal whose handler has not."""

    site: int  # the address of the call, or of the instruction that the signal interrupted
    entry: int | None  # the address of the routine that was called, if it is known
    slot: int  # the address of the return address on the stack
    is_signal: bool = False
    seen: bool = False  # whether a replay saw it being made; if not, it was read from the stack


def is_return_stub(memory: Memory, address: int) -> bool:
    """Whether the address is in the stub that a routine returns to when Python has called it."""
    region = memory.region(address)
    return bool(region and region.name == "return")


def backtrace(image: Image, memory: Memory, rip: int, rsp: int) -> list[Call]:
    """The calls that have not returned, the innermost first."""
    routines = Routines(image, memory)
    calls: list[Call] = []
    rsp = within_the_stack(memory, rsp)
    while len(calls) < MAX_CALLS and rip != image.entry and not is_return_stub(memory, rip):
        call = caller_of(image, memory, routines, rip, rsp)
        if call is None:
            break
        calls.append(call)
        rip, rsp = call.site, callers_rsp(memory, call)
    return calls


def within_the_stack(memory: Memory, rsp: int) -> int:
    """rsp itself; or after a stack overflow, the nearest mapped address above it."""
    if memory.region(rsp):
        return rsp
    return next((region.start for region in memory.regions if region.start > rsp), rsp)


def callers_rsp(memory: Memory, call: Call) -> int:
    """The value that rsp had at the site of a call."""
    saved_registers = handlers.interrupted(memory, call.slot) if call.is_signal else None
    return saved_registers[RSP] if saved_registers else call.slot + 8


def quadwords(data: bytes) -> memoryview:
    """The whole 64-bit words in some bytes."""
    return memoryview(data)[: len(data) // 8 * 8].cast("Q")


def _stack_words(memory: Memory, rsp: int) -> Iterator[int]:
    """The words of the stack from rsp upwards, read a page at a time."""
    for address in range(rsp, rsp + MAX_FRAME_BYTES, PAGE):
        piece = memory.peek(address, PAGE)
        yield from quadwords(piece)
        if len(piece) < PAGE:
            return


def caller_of(image: Image, memory: Memory, routines: Routines, rip: int, rsp: int) -> Call | None:
    """The call that led to the routine which is at `rip` with this `rsp`."""
    code = [region for region in memory.regions if region.access & EXECUTE]
    symbol = image.symbols.around(rip)
    plausible = None
    for index, word in enumerate(_stack_words(memory, rsp)):
        slot = rsp + 8 * index
        if plausible and slot > plausible.slot + 8 * EXTRA_WORDS:
            break
        if not any(region.start <= word <= region.end for region in code):
            continue
        signal_frame = handlers.interrupted(memory, slot)
        call = routines.call_before(word)
        if signal_frame:
            site, target = signal_frame[RIP], None
        elif is_return_stub(memory, word):
            site, target = word, None
        elif call:
            site, target = call.address, routines.destination(call)
        else:
            continue
        entry = target or (symbol.address if symbol else None)
        depth = routines.body(entry).get(rip) if entry else None
        found = Call(site, entry, slot, bool(signal_frame))
        if depth and depth.rsp in (None, 8 * index):  # The pushes add up, or cannot be counted.
            return found
        # Less certain: the call is indirect, or rip is in the target's symbol although the
        # analysis did not reach it, as happens behind a jump table.
        if depth or target is None or (symbol and symbol.address == entry):
            plausible = plausible or found
    return plausible


def describe(image: Image, memory: Memory, rip: int, calls: Sequence[Call]) -> list[str]:
    """A line for each frame. A recursion, or one call of the C library, shares a single line."""
    calls = [call for call in calls if not is_return_stub(memory, call.site)]
    lines = []
    for place, repeats in groupby(_places(image, rip, calls)):
        times = len(list(repeats))
        lines.append(f"{place}, {times} times" if times > 1 else place)
    is_cut_short = len(calls) >= MAX_CALLS
    if is_cut_short:
        lines[-1] = lines[-1].replace(" times", " times or more")
    if is_cut_short or len(lines) > SHOWN_CALLS:
        return [*lines[:SHOWN_CALLS], "..."]
    return lines


class _Frame(NamedTuple):
    address: int
    remark: str


def _places(image: Image, rip: int, calls: Sequence[Call]) -> list[str]:
    frames = [_Frame(rip, "")]
    for call in calls:
        frames.append(_Frame(call.site, ", where a signal came" if call.is_signal else ""))
    places: list[str] = []
    for in_library, adjacent in groupby(frames, key=lambda frame: image.is_library(frame.address)):
        group = list(adjacent)
        innermost, outermost = group[0], group[-1]
        if not in_library:
            places += [image.place(frame.address) + frame.remark for frame in group]
        elif outermost is not frames[-1] or not places:  # Leave out the code that called `main`.
            name = image.symbols.name(outermost.address).partition("+")[0]
            places.append(f"{name}, in the C library{innermost.remark}")
    return places
