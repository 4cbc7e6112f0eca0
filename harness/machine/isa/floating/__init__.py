"""Floating point: the x87, SSE arithmetic, FMA and F16C."""
