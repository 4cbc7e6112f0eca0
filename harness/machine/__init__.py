"""An x86-64 CPU in user mode, with its memory and its faults. It knows no system call."""
