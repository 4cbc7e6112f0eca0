"""The debugger: one core, and the fronts over it."""
