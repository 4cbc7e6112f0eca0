"""Feeds a screen endless kinds of output, and prints how many bytes each leaves allocated.

It runs as a process of its own. tracemalloc counts the whole process, so within pytest it would
also count other threads, and any of the interpreter's own tables that happened to grow.
"""

import gc
import tracemalloc

from harness.console import screen as module

OUTPUTS = [
    ("", "\x1b[38;2;{0};{1};0m\x1b[{0};{1}H{0}{1}\x1b7\x1b[6n"),
    ("\x1b]0;", "a title with no end, {0}"),
    ("e", "\u0301\u0302"),
]
module.MAX_ANSWERS = 16

for start, repeated in OUTPUTS:
    screen = module.Screen(10, 4)
    screen.feed((start + repeated.format(0, 0)).encode())  # whatever is imported late, is now
    for memo in (screen._quick_actions, screen._general_actions, screen._pens):
        memo._max_entries = 16
    tracemalloc.start()
    for first in range(20):
        screen.feed("".join(repeated.format(first, second) for second in range(100)).encode())
    gc.collect()  # which also empties the interpreter's lists of freed objects
    print(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
