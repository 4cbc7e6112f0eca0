"""Unit tests for assembly: checked calls, whole runs, and the pytest plugin.

A *checked call* runs one routine from Python, and verifies that it kept to the calling convention.
Whatever the routine should not rely on is first filled with *junk* (junk.py). Each buffer has a
*fence* on both sides: junk that the routine may not touch. The *guest* is the emulated program, and
the *host* is this Python process.

    api.py          `load`, `run` and `start`, which give a Program, an Outcome and a Session
    caller.py       sets up one checked call, runs it, and applies checks.py to the result
    arguments.py    converts Python values to numbers; frame.py puts those in registers and stack
    buffers.py      copies a call's buffers into the guest; heap.py has the blocks from `allocate`
    rerun.py        finds out whether a call went wrong because of the junk
    plugin.py       the pytest plugin; plugin_submissions.py grades a class
"""
