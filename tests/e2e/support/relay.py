"""A link between two ports of loopback that can be cut, frozen or slowed."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    def __init__(self, destination):
        self._destination = destination
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.port = self._server.getsockname()[1]
        self.carried = {"up": 0, "down": 0}
        self.bytes_per_second = None
        self._fault = None
        self._is_down = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._close([self._server, *self._sockets])

    def fail(self, direction, after, how="cut"):
        """Once, after so many more bytes. A frozen link stays open but mute; a lost one stays down."""
        self._fault = (direction, self.carried[direction] + after, how)

    def cut(self):
        self._close(self._sockets[:])

    def restore(self):
        self._is_down = False

    @staticmethod
    def _close(sockets):
        for end in sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._server.accept()
                if self._is_down:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._destination))
                self._sockets += (near, far)
                frozen = threading.Event()
                for arguments in ((near, far, "up", frozen), (far, near, "down", frozen)):
                    arguments[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=arguments, daemon=True).start()

    def _carry(self, source, sink, direction, frozen):
        with suppress(OSError):
            while (data := source.recv(1 << 15)) and not frozen.is_set():
                faulty, at, how = self._fault or (None, 0, None)
                if faulty == direction and self.carried[direction] + len(data) >= at:
                    self._fault, self._is_down = None, how == "lost"
                    sink.sendall(data[: at - self.carried[direction]])
                    if how == "frozen":
                        frozen.set()
                    break
                self.carried[direction] += len(data)
                sink.sendall(data)
                if self.bytes_per_second:
                    time.sleep(len(data) / self.bytes_per_second)
        if not frozen.is_set():
            self._close([source, sink])
