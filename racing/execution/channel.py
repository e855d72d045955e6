"""Pickled messages over a socket."""

import pickle
import socket
import struct
import threading
from typing import Any

_LENGTH = struct.Struct("!I")


class Channel:
    """One end of a connection. On a non-blocking socket no call blocks, so none can deadlock."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._incoming = bytearray()
        self._outgoing = bytearray()
        self._send_lock = threading.Lock()

    def send(self, message: Any) -> None:
        data = pickle.dumps(message)
        with self._send_lock:
            self._outgoing += _LENGTH.pack(len(data)) + data
            self.flush()

    def flush(self) -> None:
        try:
            while self._outgoing:
                del self._outgoing[: self.socket.send(self._outgoing)]
        except (BlockingIOError, ConnectionError):
            pass  # the next call sends the rest, and `receive` reports a closed connection

    def receive(self) -> list[Any] | None:
        """Return the complete messages, or None if the peer has closed the connection."""
        try:
            data = self.socket.recv(1 << 18)
        except BlockingIOError:
            return []
        except ConnectionError:
            return None
        if not data:
            return None
        self._incoming += data
        messages = []
        while len(self._incoming) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._incoming)[0]
            if len(self._incoming) < end:
                break
            messages.append(pickle.loads(self._incoming[_LENGTH.size : end]))
            del self._incoming[:end]
        return messages
