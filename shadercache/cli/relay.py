"""Standing between a caller and a child process, so that neither notices. Linux only."""

import atexit
import os
import resource
import signal
import subprocess
from collections.abc import Sequence
from functools import partial

_RELAYED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGWINCH,
}
_HELD = {*_RELAYED, signal.SIGCHLD}


class Relay:
    """Make it before any thread starts: each must inherit the mask that holds signals back."""

    def __init__(self) -> None:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _HELD)
        self._fatal: int | None = None
        # If it is ignored, as a parent may have left it, no child can be waited for.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        atexit.register(self._die_alike)  # the first to be registered runs last, after cleaning up

    def start(self, command: Sequence[str]) -> "subprocess.Popen[bytes]":
        release = partial(signal.pthread_sigmask, signal.SIG_SETMASK, self._mask)
        release()  # a signal that came before there was a child is for this process
        signal.pthread_sigmask(signal.SIG_BLOCK, _HELD)
        return subprocess.Popen(command, close_fds=False, preexec_fn=release)

    def wait(self, child: "subprocess.Popen[bytes]") -> int:
        """Return the status to exit with. If a signal ended the child, it will end this too."""
        while (status := child.poll()) is None:
            received = signal.sigwaitinfo(_HELD)
            if received.si_signo in _RELAYED and not _has_reached_child(received, child):
                child.send_signal(received.si_signo)
        if status >= 0:
            return status
        self._fatal = -status
        return 128 + self._fatal

    def _die_alike(self) -> None:
        if self._fatal:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or ours would replace the child's
            if self._fatal != signal.SIGKILL:
                signal.signal(self._fatal, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {self._fatal})
            os.kill(os.getpid(), self._fatal)


def _has_reached_child(received: signal.struct_siginfo, child: "subprocess.Popen[bytes]") -> bool:
    """A terminal signals the whole group, and a second Ctrl-C often means "do not clean up"."""
    from_terminal = received.si_code > 0  # the kernel's codes are positive
    if received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid():
        from_terminal = False  # a hang-up goes to the session's leader alone
    return received.si_pid == child.pid or (from_terminal and os.getpgid(child.pid) == os.getpgrp())
