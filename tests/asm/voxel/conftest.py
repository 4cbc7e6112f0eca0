import pytest

import harness


@pytest.fixture(scope="session")
def _initialised():
    program = harness.load("voxel", timeout=60)
    program.call("voxel_init")
    return program, program.snapshot()


@pytest.fixture
def voxel(_initialised):
    """The game's routines, with its tables worked out."""
    program, saved = _initialised
    program.restore(saved)
    return program
