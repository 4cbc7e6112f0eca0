"""The protocol's messages: JSON, each after a Content-Length header."""

from __future__ import annotations

import json
import threading
from itertools import count
from typing import Any, BinaryIO

from harness.errors import UsageError

Json = dict[str, Any]

MAX_MESSAGE = 64 << 20  # bytes
MAX_HEADER_LINE = 1024


class Connection:
    """The two streams to an editor. One thread receives, and any thread may send."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._lock, self._numbers = threading.Lock(), count(1)

    def receive(self) -> Json | None:
        """The next request, or None if the editor has closed the stream."""
        header = self._requests.readline(MAX_HEADER_LINE)
        if not header:
            return None
        name, _, length = header.partition(b":")
        if name.lower() == b"content-length" and length.strip().isdigit():
            while self._requests.readline(MAX_HEADER_LINE).strip():
                pass  # Skip any other headers, and the empty line that ends them.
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
            # The text goes in as a variable, since braces in `format` have a meaning.
            body = {"error": {"id": 1, "format": "{text}", "variables": {"text": failure}}}
        self._send({"type": "response", "success": not failure, "body": body or {}, **response})
