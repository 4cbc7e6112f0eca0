"""A Linux process on the machine: its start, system calls, signals, files and terminal."""
