"""Programs as files: ELF images, symbols, source lines, and building from source."""

SOURCE_SUFFIXES = (".asm", ".nasm", ".s")
BUILT_FROM = (*SOURCE_SUFFIXES, ".o", ".obj")
STAND_IN_SECTION = ".harness.extern"  # holds a trap for each extern that no file defines
