"""Programs in a textbook's manner. Each is a file or a folder; its comments may give its input."""

import re
from typing import NamedTuple

from tests.support import ROOT

FOLDER = ROOT / "tests/harness/build/textbook"
#: For the systems where each run is slow: main with libm, _start with libc, C calling assembly
#: that uses AVX, the reverse, GNU syntax with and without the preprocessor, and all in one.
ONE_OF_EACH_KIND = (
    *("maths.asm", "from_start.asm", "avx_count", "asm_calls_c"),
    *("intel.s", "preprocessed.S", "mixed"),
)


class Example(NamedTuple):
    files: list
    arguments: list
    input: bytes


def names():
    return sorted(path.name for path in FOLDER.iterdir())


def example(name):
    path = FOLDER / name
    files = sorted(set(path.iterdir()) - set(path.glob("*.h"))) if path.is_dir() else [path]
    given = dict(re.findall(r"^; (input|arguments): (.*)", files[0].read_text(), re.MULTILINE))
    typed = given.get("input", "").replace("\\n", "\n").encode()
    return Example(files, given.get("arguments", "").split(), typed)
