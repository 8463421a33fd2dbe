"""Running `nukez` in a process that gets SIGKILL after one of its lasting steps."""

import os
import signal
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from nukez_session_guard.cli import app
from nukez_session_guard.home.database import Database
from nukez_session_guard.service.client import ServiceClient

from .forked import FORKS, take_over


def is_killed_after(step, machine, *arguments):
    """False if the command has fewer steps, and so succeeded.

    A step is a POST that the service has answered, a committed transaction, or a file put in place.
    """
    environment = {**os.environ, **machine.env}
    process = FORKS.Process(target=_run, args=(step, environment, [str(each) for each in arguments]))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _run(fatal_step, environment, arguments):
    take_over(environment)
    sys.stdout = sys.stderr
    steps = count(1)

    def step():
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def counted(function):
        def call(*arguments):
            try:
                return function(*arguments)
            finally:
                step()

        return call

    @contextmanager
    def writing(database, real=Database.writing):
        statements = []
        with real(database) as connection:
            connection.set_trace_callback(statements.append)
            yield connection
            changed = connection.total_changes
        # The last checkpoint seen follows the log, whatever the command.
        if changed and not any("INTO last_seen" in each for each in statements):
            step()

    Database.writing = writing
    ServiceClient._post = counted(ServiceClient._post)
    Path.replace, Path.hardlink_to = counted(Path.replace), counted(Path.hardlink_to)
    app.run(arguments)
