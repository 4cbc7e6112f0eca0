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
    is_for_types: bool  # under `if TYPE_CHECKING`


@cache
def imports():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "harness").rglob("*.py")
    }

    def walk(statements, is_for_types):
        for node in statements:
            if isinstance(node, ast.Import):
                yield from ((alias.name, is_for_types) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0
                for part in (f"{node.module}.{alias.name}" for alias in node.names):
                    yield part if part in paths else node.module, is_for_types
            guards = isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"
            yield from walk(getattr(node, "body", ()), is_for_types or guards)
            for field in ("orelse", "handlers", "finalbody", "cases"):
                yield from walk(getattr(node, field, ()), is_for_types)

    return [
        Import(name, *found)
        for name, path in paths.items()
        for found in walk(ast.parse(path.read_bytes()).body, False)
    ]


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
    for importer, imported, is_for_types in imports():
        if not is_for_types:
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
