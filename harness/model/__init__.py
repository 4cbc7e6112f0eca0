"""A reference implementation of both games in plain Python, to compare the assembly with.

It is written from the documented rules, and imports nothing from the emulator.
"""
