"""Our commands in real processes, forked from one that has made their imports: most of what a start costs."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["pytest", "httpcore", "psutil", "uvloop", "aiosqlite", "nukez_chain.embedded"]
    + [f"nukez_agent.{module}" for module in ("cli", "server.serve", "audit")]
    + [f"nukez_session_guard.cli.{command}" for command in ("erase", "team")]
)


def take_over(environment):
    """What a fork does first."""
    gc.freeze()  # A collection would copy every page that it shares with its parent.
    os.environ.clear()
    os.environ.update(environment)


class ForkedAgent:
    """`nukez-agent`, with what tests use of `subprocess.Popen`. It appends to the two paths of `output`."""

    def __init__(self, arguments, env, cwd, output):
        self._process = FORKS.Process(target=_main, args=(arguments, env, cwd, output), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("nukez-agent", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _main(arguments, env, cwd, output):
    take_over(env)
    os.chdir(cwd)
    for descriptor, path in enumerate(output, 1):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv = ["nukez-agent", *arguments]
    from nukez_agent.cli import main

    main()
