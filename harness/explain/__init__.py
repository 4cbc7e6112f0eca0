"""Crash reports, and finding the instruction that is to blame."""
