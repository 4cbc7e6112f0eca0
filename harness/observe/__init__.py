"""Watching a run: traces, profiles, coverage and strict mode."""
