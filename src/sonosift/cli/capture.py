"""A live capture on standard input, which a signal ends as if the pipe had closed."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Stopped(Exception):
    """Breaks off a read, which Python would otherwise resume after the signal."""


class Capture:
    """Reads `stream` until it ends or `stop` is called. A frame has `frame_bytes`."""

    def __init__(self, stream: BufferedIOBase, frame_bytes: int) -> None:
        self._stream, self._frame_bytes = stream, frame_bytes
        self._is_stopped = self._is_waiting = False

    def stop(self, *_: object) -> None:
        """A signal handler, which interrupts nothing but the wait for samples."""
        self._is_stopped = True
        if self._is_waiting:
            self._is_waiting = False
            raise _Stopped

    def read(self, size: int) -> bytes:
        """`size` bytes; at the end, the frames that have come."""
        data = bytearray()
        with suppress(_Stopped):
            try:
                self._is_waiting = True
                while len(data) < size and not self._is_stopped:
                    if not (part := self._stream.read1(size - len(data))):
                        break
                    data += part
            finally:
                self._is_waiting = False
        spare = len(data) % self._frame_bytes if self._is_stopped else 0
        return bytes(data[: len(data) - spare])


@contextmanager
def stopped_by_signals(capture: Capture) -> Iterator[None]:
    """Within the block, a request to quit only ends the capture, so its results get written."""
    with ExitStack() as stack:
        for number in STOPS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
                stack.callback(signal.signal, number, signal.signal(number, capture.stop))
        yield
