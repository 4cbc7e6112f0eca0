"""Tells whose process is at the other end of a loopback connection.

GDB's protocol has no password, and whoever speaks it can read the program's memory and use the
files that the program may use. So a connection from another user of the machine is refused.
"""

from __future__ import annotations

import os
import socket
import sys
from pathlib import Path

TCP_TABLE = Path("/proc/net/tcp")
_ESTABLISHED = "01"
_ROOT = 0


def is_from_another_user(connection: socket.socket) -> bool:
    """Only Linux can tell. Elsewhere the answer is always False."""
    if sys.platform != "linux":
        return False
    try:
        rows = TCP_TABLE.read_text("ascii").splitlines()[1:]
    except OSError:
        return False
    try:
        our_end, their_end = (
            _endpoint(connection.getsockname()),
            _endpoint(connection.getpeername()),
        )
    except OSError:  # It has been reset already.
        return True
    is_listed = False
    for row in rows:
        _, local, remote, state, _, _, _, user, *_ = row.split()
        # A socket that has been closed no longer shows its owner.
        if (local, remote, state) == (their_end, our_end, _ESTABLISHED):
            return int(user) not in (os.geteuid(), _ROOT)
        is_listed = is_listed or local == our_end
    return is_listed  # A kernel that does not list even our own end, as in WSL 1, cannot tell.


def _endpoint(address: tuple[str, int]) -> str:
    """An address and a port, as the table writes them."""
    host, port = address
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
