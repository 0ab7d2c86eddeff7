"""Child processes that start as copies of this one, and never outlive it."""

import contextlib
import fcntl
import os
import signal
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_children: set[Child] = set()


class Child:
    """Runs `main` with its end of a connection, as the leader of a group of processes."""

    def __init__(self, main: Callable[[Connection], object]) -> None:
        self.connection, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._exit_code: int | None = None
        _children.add(self)
        # Python warns of other threads. The child uses none of them, and a trial that waits for
        # one is found out.
        with _holding_signals():
            with warnings.catch_warnings(action="ignore"):
                self.pid = os.fork()
            if self.pid == 0:
                _live(lambda: main(theirs), lifeline)
        theirs.close()
        os.close(lifeline)

    def _forget(self) -> None:
        _children.discard(self)
        self.connection.close()
        os.close(self._lifeline)

    def exit_code(self, *, wait: bool = False) -> int | None:
        """Negative for a signal, and None while it lives."""
        if self._exit_code is None:
            pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            self._exit_code = os.waitstatus_to_exitcode(status) if pid else None
        return self._exit_code

    def kill(self) -> int:
        """With all that it has started. Returns its exit code."""
        if self.exit_code() is None:
            os.kill(self.pid, signal.SIGKILL)  # it may not have its own group yet
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        return self.exit_code(wait=True) or 0

    def close(self) -> None:
        self.kill()
        self._forget()


def describe_exit(code: int) -> tuple[str, bool]:
    """How a process ended, and whether that was its own doing."""
    if code >= 0:
        return f"its process exited with code {code}", True
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    meaning = "out of memory?" if name == "SIGKILL" else signal.strsignal(-code)
    return f"its process was killed by {name} ({meaning})", -code in _FAULTS


@contextlib.contextmanager
def _holding_signals() -> Iterator[None]:
    """Python ignores an exception in the callbacks of a fork, even the one that Ctrl-C raises."""
    is_main = threading.current_thread() is threading.main_thread()
    handled = [number for number in _ENDINGS if is_main and callable(signal.getsignal(number))]
    held: list[int] = []
    handlers = [signal.signal(each, lambda number, frame: held.append(number)) for each in handled]
    try:
        yield
    finally:
        # Ctrl-C last: a program may live on after it, and needs the other handlers back.
        for number, handler in reversed(list(zip(handled, handlers, strict=True))):
            signal.signal(number, handler)
        for each in held:
            signal.raise_signal(each)


def _live(main: Callable[[], object], lifeline: int) -> NoReturn:
    """Never returns to the parent's stack, whose cleanup is the parent's to do."""
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in (*_ENDINGS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        for child in list(_children):
            child._forget()
        _die_with_parent(lifeline)
        with contextlib.suppress(EOFError, ConnectionError):
            main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _die_with_parent(lifeline: int) -> None:
    """Ends this process's group when the other end of a pipe closes, even by kill -9."""
    if hasattr(fcntl, "F_SETSIG"):
        # Linux sends the signal itself, so compiled code that holds the GIL cannot put it off.
        os.set_inheritable(lifeline, True)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        return

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
