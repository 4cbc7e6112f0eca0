"""Finding out why: crash reports, traces, profiles, recordings and the GDB server."""
