"""Crash reports, and the wording of instructions and values for reports and traces.

crash.py        puts a report together
lookback.py     replays the run up to the crash; scene.py gathers the facts from that
causes.py       tries each diagnosis in bad_jumps.py, bad_instructions.py and bad_addresses.py
library.py      diagnoses a crash inside the C library, at the user's call
backtrace.py    finds the callers on a stack
wording.py      writes a step of a trace as a line; numbers.py chooses how to show a value
"""
