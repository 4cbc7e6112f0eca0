"""The jobs of `scaling` that are written in Python. Each runs as a process of its own:

python -m bench.scaling_jobs FUNCTION FOLDER SIZE
"""

import os
import sys
from pathlib import Path

import harness
from bench.common import HARNESS, ROOT

EXAMPLES = ROOT / "examples"


def many_routines(folder: Path, count: int) -> Path:
    """Write a program whose `routineN` prints N from a variable, and whose `main` calls each."""
    lines = ["default rel", "global main", "extern printf", "section .text", "main: push rax"]
    lines += [f"call routine{n}" for n in range(count)]
    lines += ["pop rcx", "xor eax, eax", "ret"]
    for n in range(count):
        lines += [f"routine{n}:", "push rax", "lea rdi, [format]", f"mov esi, [value{n}]"]
        lines += [
            "test esi, esi",
            "js .done",
            "xor eax, eax",
            "call printf",
            ".done: pop rcx",
            "ret",
        ]
    lines += ["section .data", 'format: db "%d", 10, 0']
    lines += [f"value{n}: dd {n}" for n in range(count)]
    path = folder / "routines.asm"
    path.write_text("\n".join(lines) + "\n")
    return path


def debug_routines(folder: Path, count: int) -> None:
    """In a real pty: continue to the end, go back to the first routine, and quit."""
    from tests.support.pty import Terminal

    command = [*HARNESS, "debug", many_routines(folder, count)]
    environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with Terminal(command, size=(120, 40), env=environment) as terminal:
        for keys, shown in [("", "quit"), ("c", "ENDED"), ("Broutine0\rC", r"breakpoint\.")]:
            terminal.send(keys)
            terminal.expect(shown)
        terminal.send("q")
        terminal.until(lambda: terminal.process.poll() is not None)


def blend_frame(folder: Path, rows: int) -> None:
    import numpy as np

    program = harness.load(EXAMPLES / "blend.asm", strict=True, timeout=60)
    dst, src = np.zeros((rows, 3840), np.uint8), np.full((rows, 3840), 200, np.uint8)
    program.call("blend", harness.buffer(dst, stride=4096), 4096, src, 3840, 3840, rows, 16)
    assert (dst == 50).all()


def one_channel(folder: Path, rows: int) -> None:
    """Strict mode must forbid writes to the gap after each item of the view."""
    import numpy as np

    source = folder / "first.asm"
    source.write_text("first: mov byte [rdi], 1\nret\n")
    image = np.zeros((rows, 640, 3), np.uint8)
    harness.load(source, strict=True).call("first", image[:, :, 1])
    assert image[0, 0, 1] == 1


def strict_calls(folder: Path, count: int) -> None:
    """Of sizes that differ, as in a property test."""
    program = harness.load(EXAMPLES / "blend.asm", strict=True)
    for number in range(count):
        width = 1 + number % 997
        dst = bytearray(width)
        program.call("blend", dst, width, bytes([200] * width), width, width, 1, 16)
        assert set(dst) == {50}


def trace_call(folder: Path, words: int) -> None:
    program = harness.load(EXAMPLES / "count_words.asm")
    steps = program.trace("count_words", "ab " * words, timeout=60)
    assert sum(len(step.accesses) for step in steps) > 3 * words


def whole_runs(folder: Path, count: int) -> None:
    for _ in range(count):
        assert harness.run(EXAMPLES / "hello.asm").stdout.endswith(b"42\n")


if __name__ == "__main__":
    function, folder, size = sys.argv[1:]
    globals()[function](Path(folder), int(size))
