"""How a process that is building something is stopped."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)  # a run saves on these
ECHO_SECONDS = 2  # one request to stop can arrive several times, from the terminal and from each parent
ORPHAN_SECONDS = 30  # that a job has to reach the end of its step, once its parent is gone


class Stopped(SystemExit):
    """A run has saved on a signal. Any other `SystemExit` comes from a user's code, and is a failure."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@dataclass
class Request:
    since: float | None = None
    is_saving: bool = False


@contextmanager
def handling(handler: Callable[[int, object], None], numbers: Sequence[int] = STOP_SIGNALS) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, own in before.items():
            signal.signal(number, own)


@contextmanager
def deferred_signals() -> Iterator[Request]:
    """A first signal is noted, so that the step can end and be saved. A later one means that the step hangs."""
    request = Request()

    def note(number: int, _: object) -> None:
        if request.since is None:
            request.since = time.monotonic()
        elif time.monotonic() - request.since > ECHO_SECONDS and not request.is_saving:
            os._exit(128 + number)

    with handling(note):
        yield request


def stop_with_parent(number: int = signal.SIGTERM) -> None:
    """An orphan would keep its lock, and nobody would know of it."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        while True:
            os.kill(os.getpid(), number)
            time.sleep(ORPHAN_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
