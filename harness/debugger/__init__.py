"""A debugger that runs forwards and backwards: one core, with three front ends.

    execution.py    moves the run to any moment, and stops at breakpoints and watchpoints
    stepping.py     steps by line and by call; origin.py finds where a value came from
    inspector.py    reads and changes registers and memory, through expressions.py and values.py
    core.py         `Debugger`, which has the commands
    screen/         the front end for a terminal
    dap/            the front end for editors
    gdb/            the front end for GDB, which needs only execution.py

A *moment* is a count of instructions since the start. The *present* is the furthest moment reached:
there the kernel answers system calls, while in the past their recorded events are replayed.
"""
