"""The front for GDB: its remote protocol, and debugging information that NASM does not write."""
