"""Programs as files: ELF images, symbols, source lines, and building from source."""
