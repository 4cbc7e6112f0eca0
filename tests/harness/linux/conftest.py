import functools
import subprocess
from pathlib import Path

import pytest

from harness.build.build import build
from tests.support import need

PROGRAMS = Path(__file__).parent / "programs"
PRELUDE = """default rel
%macro sys 1-7 0, 0, 0, 0, 0, 0
    mov rdi, %2
    mov rsi, %3
    mov rdx, %4
    mov r10, %5
    mov r8, %6
    mov r9, %7
    mov eax, %1
    syscall
%endmacro
%macro show 1-*
%rep %0
    mov [shown], %1
    sys 1, 1, shown, 8
%rotate 1
%endrep
%endmacro
section .bss
alignb 64
buffer: resb 65536
shown: resq 1
section .text
global _start
_start:
"""


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    @functools.cache
    def compiled(source, compiler="gcc", *flags):
        path = tmp_path_factory.mktemp("c") / Path(source).stem
        flags = flags or ["-static"]
        command = [
            need(compiler),
            "-w",
            "-mno-red-zone",
            *flags,
            PROGRAMS / source,
            "-lm",
            "-o",
            path,
        ]
        subprocess.run(command, check=True)
        return path

    return compiled


@pytest.fixture
def assembled(tmp_path):
    """A program from lines parted by `|`. It has `sys` and `show`, and ends with status 0."""

    def assembled(body):
        source = tmp_path / "program.asm"
        source.write_text(PRELUDE + body.replace("|", "\n") + "\nsys 60\n")
        program = tmp_path / "program"
        program.write_bytes(build([source]).read_bytes())
        program.chmod(0o755)
        return program

    return assembled
