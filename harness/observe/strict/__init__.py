"""Strict mode: the calling convention at every call, and a check on every access to memory."""
