"""Unit tests for assembly: checked calls, strict mode, coverage and the pytest plugin."""
