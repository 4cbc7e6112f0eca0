"""Programs as files: ELF images, their symbols, source lines and libraries."""

ASSEMBLY_SUFFIXES = (".asm", ".nasm", ".s")
#: A file with one of these suffixes is built into a program, and is not one itself.
BUILT_FROM = (*ASSEMBLY_SUFFIXES, ".c", ".o", ".obj", ".a")
INCLUDED_SUFFIXES = (".h", ".inc", ".mac")
#: The section in which a build puts a trap for each extern that no file defines.
STAND_IN_SECTION = ".harness.extern"
#: The routine that the C library calls in place of `main`, in a program that does not begin there.
MAIN_STAND_IN = "__harness_main"
