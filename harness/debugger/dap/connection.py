"""The protocol's messages: JSON, each after a Content-Length header."""

from __future__ import annotations

import json
import threading
from itertools import count
from typing import Any, BinaryIO

from harness.errors import UsageError

Json = dict[str, Any]

MAX_MESSAGE = 64 << 20


class Connection:
    """One thread receives. Any may send."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._lock, self._numbers = threading.Lock(), count(1)

    def receive(self) -> Json | None:
        """None when the editor has gone."""
        header = self._requests.readline(1024)
        if not header:
            return None
        name, _, length = header.partition(b":")
        if name.lower() == b"content-length" and length.strip().isdigit():
            while self._requests.readline(1024).strip():
                pass
            try:
                message = json.loads(self._requests.read(min(int(length), MAX_MESSAGE)))
            except ValueError:
                message = None
            if isinstance(message, dict):
                return message
        raise UsageError("that is not the Debug Adapter Protocol; by hand, use `harness debug`")

    def _send(self, message: Json) -> None:
        with self._lock:
            data = json.dumps({"seq": next(self._numbers), **message}).encode()
            self._replies.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
            self._replies.flush()

    def event(self, name: str, **body: Any) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def respond(self, request: Json, body: Json | None = None, failure: str = "") -> None:
        response = {"request_seq": request.get("seq"), "command": request.get("command")}
        if failure:
            response["message"] = failure
            # In `format`, braces would name variables.
            body = {"error": {"id": 1, "format": "{text}", "variables": {"text": failure}}}
        self._send({"type": "response", "success": not failure, "body": body or {}, **response})
