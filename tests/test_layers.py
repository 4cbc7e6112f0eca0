"""Imports in harness/ point one way."""

import ast
import subprocess
import sys

from tests.support import ROOT
from tests.support.programs import ENVIRONMENT, EXIT, source

#: Each may import from itself and from those before it.
LAYERS = [
    *("errors", "binary", "build", "machine", "console", "linux", "programs", "running"),
    *("observe", "explain", "debugger", "testing"),
    *("__init__", "model", "check", "cli", "__main__"),
]


def imports():
    for path in (ROOT / "harness").rglob("*.py"):
        layer = path.relative_to(ROOT / "harness").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            for package, used, *_ in (f"{name}.".split(".") for name in names):
                if package == "harness":
                    yield path, layer, used if used in LAYERS else "__init__"


def test_imports_point_down():
    found = list(imports())
    assert len(found) > 200
    upward = [
        (str(p), used)
        for p, layer, used in found
        if LAYERS.index(used) > LAYERS.index(layer)
        and not {layer, used} <= {"running", "observe", "explain"}
    ]
    assert upward == []


def test_the_model_knows_nothing_of_the_emulator():
    assert {used for _, layer, used in imports() if layer == "model"} == {"model"}


def test_a_plain_run_imports_nothing_slow(tmp_path):
    path = source(tmp_path, f"global _start\n_start: {EXIT}")
    run = [sys.executable, "-X", "importtime", "-m", "harness", "run", path]
    for _ in range(2):  # The first one assembles.
        log = subprocess.run(
            run, env=ENVIRONMENT, capture_output=True, text=True, check=True
        ).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "harness.machine.cpu" in imported
    assert not imported & {"capstone", "elftools", "unicorn", "pyte", "PIL", "rich", "dataclasses"}
