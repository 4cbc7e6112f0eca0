"""Imports in harness/ point one way."""

import ast
import graphlib
import subprocess
import sys
from functools import cache
from typing import NamedTuple

from tests.support import ROOT
from tests.support.programs import ENVIRONMENT, EXIT, source

#: Each may import from itself and from those before it.
LAYERS = [
    *("errors", "binary", "build", "machine", "console", "linux", "programs", "running"),
    *("observe", "explain", "debugger", "testing"),
    *("__init__", "model", "check", "cli", "__main__"),
]


#: What only `machine/` may import: all that knows Unicorn, or how iced is loaded.
INSIDE_THE_MACHINE = (
    "boot",
    "engine",
    "execution",
    "internals",
    "paging",
    "portable",
    "tlb",
    "watchdog",
)


class Import(NamedTuple):
    importer: str
    imported: str


@cache
def imports():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "harness").rglob("*.py")
    }

    def imported_by(path):
        """Those inside a function or under `if TYPE_CHECKING` count too."""
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0
                for part in (f"{node.module}.{alias.name}" for alias in node.names):
                    yield part if part in paths else node.module

    return [Import(name, found) for name, path in paths.items() for found in imported_by(path)]


def layer(module):
    """None for a module of another package."""
    package, part, *_ = f"{module}.__init__".split(".")
    return part if package == "harness" else None


def test_imports_point_down():
    own = [each for each in imports() if layer(each.imported)]
    assert len(own) > 200
    position = LAYERS.index
    assert [i for i in own if position(layer(i.imported)) > position(layer(i.importer))] == []


def test_only_the_machine_knows_unicorn():
    hidden = ("unicorn", "iced_x86", *(f"harness.machine.{name}" for name in INSIDE_THE_MACHINE))
    outside = [each for each in imports() if layer(each.importer) != "machine"]
    assert [each for each in outside if each.imported.startswith(hidden)] == []


def test_no_imports_form_a_ring():
    order = graphlib.TopologicalSorter()
    for importer, imported in imports():
        order.add(importer, imported)
    assert len(list(order.static_order())) > 200  # It raises CycleError at a ring.


def test_the_model_knows_nothing_of_the_emulator():
    used = {layer(each.imported) for each in imports() if layer(each.importer) == "model"}
    assert used == {"model", None}


def test_a_plain_run_imports_nothing_slow(tmp_path):
    path = source(tmp_path, f"global _start\n_start: {EXIT}")
    run = [sys.executable, "-X", "importtime", "-m", "harness", "run", path]
    for _ in range(2):  # The first one assembles.
        log = subprocess.run(
            run, env=ENVIRONMENT, capture_output=True, text=True, check=True
        ).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "harness.machine.cpu" in imported
    assert not imported & {
        "iced_x86",
        "mpmath",
        "textual",
        "elftools",
        "unicorn",
        "pyte",
        "PIL",
        "rich",
        "dataclasses",
    }
