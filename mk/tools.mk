# Finds the assembler and the linker, and sets up Python.

NASM = nasm
LINKER = ld
PYTHON = build/venv/bin/python
VENV_READY = build/venv/ready
