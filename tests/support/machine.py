"""For tests that drive a bare `Machine`."""

from harness.machine.cpu import PAUSE


def run_to_a_stop(machine):
    """A free run may pause at any time, as when the host is busy."""
    while (stop := machine.run()) == PAUSE:
        pass
    return stop
