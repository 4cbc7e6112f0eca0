import os

import pytest

from harness.build import cache, tools
from tests.support import need


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder and an empty cache. What zig has compiled is still shared."""
    shared = os.environ.get("ZIG_GLOBAL_CACHE_DIR") or cache.home("harness-musl") / "zig"
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(shared))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path.resolve()


@pytest.fixture(params=["gcc", pytest.param("zig", marks=pytest.mark.system)])
def compiler(request, monkeypatch):
    need("gcc" if request.param == "gcc" else tools.zig() or "ziglang")
    monkeypatch.setenv("HARNESS_CC", request.param)
    return request.param
