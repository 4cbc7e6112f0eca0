"""The two games in plain Python, to hold the assembly against. Nothing here knows the emulator."""
