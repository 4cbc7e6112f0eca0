"""Counts instructions in the guest, and ends a run when its count is used up.

In a counted run the copies borrow r11. It points into the *countdown*: writable memory with a
missing page below it. Each block subtracts its length from r11 and writes to the byte there. That
changes no flag, needs no jump, and faults at the first block that would go past the limit.
"""

from __future__ import annotations

from harness.binary.elf import PAGE
from harness.machine import private

SLICE = 500_000  # a counted run pauses at least this often

REGISTER = "r11"  # the one that programs use least
SAVED = private.scratch(8)  # the program's r11
HOME = private.scratch(8)  # the count, while an instruction uses r11
#: While a block runs, -(r11 + [ORIGIN]) is what `Machine.count` will be at its end.
ORIGIN = private.scratch(8)
EMPTY = private.COUNTDOWN  # where it points when no instruction is left
PAGES = range(EMPTY, EMPTY + SLICE + PAGE, PAGE)
USED_UP = range(EMPTY - PAGE, EMPTY)  # the missing page


def count(instructions: int) -> str:
    """The code that begins a block of so many instructions."""
    return f"lea {REGISTER}, [{REGISTER} - {instructions}]\nmov byte [{REGISTER}], 0"
