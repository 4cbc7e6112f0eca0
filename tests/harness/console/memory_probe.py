"""Feeds a screen endless kinds of output, and prints how many bytes each leaves allocated.

tracemalloc counts two things that are not the screen's:

- Freed tuples that Python keeps for reuse, up to 2,000 of each length. Drawing fills those free
  lists with over 200 KB, unless they are full already. A full garbage collection empties them, so
  whether they are depends on when the last one ran. The probe collects before it measures.
- What other threads allocate, such as pytest-xdist's. So the probe is a process of its own.
"""

import gc
import tracemalloc

from harness.console import screen as module

COLOURS = "\x1b[38;2;{0};{1};0m\x1b[{0};{1}H{0}{1}\x1b7\x1b[6n"
module.MAX_ANSWERS = 16


def bytes_kept(start, repeated, pieces=2000, cache_entries=16):
    screen = module.Screen(10, 4)
    screen.feed((start + repeated.format(0, 0)).encode())  # This does any late imports.
    for cache in (screen._quick_actions, screen._general_actions, screen._pens):
        cache._max_entries = cache_entries
    tracemalloc.start()
    for first in range(pieces // 100):
        screen.feed("".join(repeated.format(first, second) for second in range(100)).encode())
    gc.collect()
    size, _peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size


print(bytes_kept("", COLOURS))
print(bytes_kept("\x1b]0;", "a title with no end, {0}"))
print(bytes_kept("e", "\u0301\u0302"))
print(bytes_kept("", COLOURS, pieces=200, cache_entries=1 << 30))  # a leak, planted on purpose
