"""Unit tests for assembly: checked calls, whole runs, and the pytest plugin.

api.py          `load`, `run` and `start`, which give a Program, an Outcome and a Session
caller.py       one checked call, from its set-up to its verdict (checks.py)
arguments.py    Python values to numbers; frame.py puts those in registers and on the stack
buffers.py      a call's buffers in the guest; heap.py has the blocks from `allocate`
rerun.py        whether the junk that we planted made a call go wrong
plugin.py       pytest; plugin_submissions.py grades a class
"""
