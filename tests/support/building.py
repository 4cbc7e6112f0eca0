"""For the tests of building, which work in the current folder."""

from pathlib import Path

import pytest

from harness.build.build import build
from harness.errors import BuildError

EXITS = "global _start\n_start:\n    mov edi, {}\n    mov eax, 60\n    syscall\n"


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def refusal(*paths, **options):
    with pytest.raises(BuildError) as caught:
        build(paths, **options)
    return str(caught.value)
