"""The debugger's front end for GDB: its remote protocol, and debug information that NASM omits."""
