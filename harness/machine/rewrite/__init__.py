"""Running changed copies of a program's blocks in place of the blocks themselves."""
