"""The debugger's front end for editors, which speaks the Debug Adapter Protocol (DAP)."""
