"""The front for editors: the Debug Adapter Protocol."""
