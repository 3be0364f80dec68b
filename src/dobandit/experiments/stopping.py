"""Stop a simulation's runs, on any thread, soon after Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Stop(threading.Event):
    def check(self) -> None:
        if self.is_set():
            raise KeyboardInterrupt


@contextmanager
def stop_on_ctrl_c() -> Iterator[Stop]:
    """Numba's compiler may swallow a `KeyboardInterrupt`, or raise another error for it, so it is also noted here."""
    stop = Stop()

    def interrupt(*_: object) -> NoReturn:
        stop.set()
        raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    if ours := in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    except Exception:
        if stop.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
