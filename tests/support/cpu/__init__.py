"""The differential test of the CPU: run an instruction natively and emulated, and compare.

    python -m tests.support.cpu 'PHADD|BEXTR'      the forms whose names match, in depth
    python -m tests.support.cpu --store            record the real CPU's results for other hosts

A *form* is one row of iced's table of instructions, such as `ADD_RM32_R32`. A *case* is one
encoding of a form, with the state that it starts from. Its *outcome* is the state at the next
exception, which is the `int3` after the instruction unless the instruction itself faults.
"""
