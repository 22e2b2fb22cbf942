"""The child processes that do the work, and the frames that they exchange."""

import atexit
import contextlib
import importlib.metadata
import json
import os
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ._errors import LaminaError, make_error

PROTOCOL_VERSION = 1
FRAME_SIZES = struct.Struct("<IQ")

Header = dict[str, Any]


def find_program() -> str:
    """Return the path in LAMINA_BINARY, or that of the program that was installed with this package."""
    if path := os.environ.get("LAMINA_BINARY"):
        return path
    name = "lamina.exe" if sys.platform == "win32" else "lamina"
    candidates = [Path(__file__).parent.parent / "bin" / name]  # pip install --target
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        candidates += [Path(file.locate()) for file in importlib.metadata.files("lamina") or [] if file.name == name]
    for candidate in candidates:
        if candidate.is_file():
            return str(candidate)
    raise LaminaError("the lamina program was not installed with this package; install a wheel, or set LAMINA_BINARY")


class Worker:
    """One child process. It exits when its standard input closes, so also when Python is killed."""

    def __init__(self) -> None:
        # In its own process group it does not get the terminal's Ctrl-C, which an idle worker should survive.
        self.process = subprocess.Popen(
            [find_program(), "pipe"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self.process.stdin and self.process.stdout
        self.requests, self.responses = self.process.stdin, self.process.stdout

    def call(
        self, header: Header, payload: Sequence[bytes | memoryview] = (), on_progress: Callable[[Header], None] | None = None
    ) -> tuple[Header, bytes]:
        """Send a request and return its result. After any exception but a LaminaError, the process is stopped."""
        encoded = json.dumps({"version": PROTOCOL_VERSION, **header}, allow_nan=False).encode()
        try:
            self.requests.writelines([FRAME_SIZES.pack(len(encoded), sum(map(len, payload))), encoded, *payload])
            self.requests.flush()
            response, data = self.read_frame()
            while response["type"] == "progress":
                if on_progress:
                    on_progress(response)
                response, data = self.read_frame()
        except (BrokenPipeError, EOFError):
            self.stop()
            raise LaminaError(f"the lamina process ended with status {self.process.returncode}; it may have run out of memory") from None
        except BaseException:
            self.stop()
            raise
        if response["type"] == "error":
            raise make_error(response)
        return response, data

    def read_frame(self) -> tuple[Header, bytes]:
        header_size, payload_size = FRAME_SIZES.unpack(self.read_exactly(FRAME_SIZES.size))
        return json.loads(self.read_exactly(header_size)), self.read_exactly(payload_size)

    def read_exactly(self, size: int) -> bytes:
        data: bytes = self.responses.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in self.requests, self.responses:
            with contextlib.suppress(BrokenPipeError):
                pipe.close()


_workers: set[Worker] = set()
_idle_workers: list[Worker] = []


@contextlib.contextmanager
def borrow_worker() -> Iterator[Worker]:
    """Yield a worker that no other thread is using. Single list operations are atomic, so no lock is needed."""
    while True:
        try:
            worker = _idle_workers.pop()
        except IndexError:
            worker = Worker()
            _workers.add(worker)
            break
        if worker.process.poll() is None:
            break
        _workers.discard(worker)
        worker.stop()
    try:
        yield worker
    finally:
        _idle_workers.append(worker)


@atexit.register
def _stop_workers() -> None:
    while _workers:
        _workers.pop().stop()


def _forget_workers() -> None:
    """A forked child must neither share its parent's workers nor keep their pipes open."""
    null = os.open(os.devnull, os.O_RDWR)
    for worker in _workers:
        worker.process.returncode = 0
        for pipe in worker.requests, worker.responses:
            if not pipe.closed:  # Closing it would flush a request that another thread was writing.
                os.dup2(null, pipe.fileno())
    os.close(null)
    _workers.clear()
    _idle_workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
