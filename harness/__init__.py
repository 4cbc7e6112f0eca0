"""Run, test and debug x86-64 Linux machine code on any OS."""
