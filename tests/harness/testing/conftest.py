import pytest

import harness
from tests.support.programs import source


@pytest.fixture(scope="module")
def loaded(request, tmp_path_factory):
    """The test module's `ROUTINES`, built once."""
    name = getattr(request.module, "SOURCE_NAME", "p.asm")
    path = source(tmp_path_factory.mktemp("routines"), request.module.ROUTINES, name)
    return harness.load(path, **getattr(request.module, "LOAD_OPTIONS", {}))


@pytest.fixture
def program(loaded):
    loaded.restore()
    return loaded
