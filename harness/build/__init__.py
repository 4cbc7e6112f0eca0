"""From sources to an executable: the assemblers, the compiler, the linker and the cache."""
