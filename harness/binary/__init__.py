"""Programs as files: ELF images, their symbols, source lines and libraries."""

ASSEMBLY_SUFFIXES = (".asm", ".nasm", ".s")
BUILT_FROM = (*ASSEMBLY_SUFFIXES, ".c", ".o", ".obj", ".a")
INCLUDED_SUFFIXES = (".h", ".inc", ".mac")
STAND_IN_SECTION = ".harness.extern"  # holds a trap for each extern that no file defines
#: What the C library calls in place of `main`, in a program that does not begin there.
MAIN_STAND_IN = "__harness_main"
