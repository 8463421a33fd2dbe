"""What the client raises. Each message is one line that names the cause and the fix.

NukezError
├── AlarmError
├── InputError
│   └── TranscriptError
├── NotInstalledError
├── ServiceError
├── VerificationError
│   └── UntrustedKeyError
└── StateError
    └── RebuiltError
"""

from collections.abc import Iterator
from contextlib import contextmanager


class NukezError(Exception):
    """The base of every error that the client raises on purpose."""


class InputError(NukezError, ValueError):
    """An argument, a setting or a file of the user's can't be used."""


class TranscriptError(InputError):
    """A file is missing, unreadable, or no transcript."""


class NotInstalledError(NukezError):
    """The light client lacks a part that this needs. The message gives the command that adds it."""


class StateError(NukezError):
    """What the client keeps in NUKEZ_HOME can't be read or written."""


class RebuiltError(StateError):
    """A damaged database was started afresh while it was in use. The same call will work now."""


class ServiceError(NukezError):
    """The service can't be reached, refused a request, or gave an answer of no use."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        code: str | None = None,
        retry_after: float | None = None,
        newest: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after
        self.newest = newest
        """With the code `stale_roster`: the entry of the team's newest record."""


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    """Leave the block quietly if the service refuses with one of these codes."""
    try:
        yield
    except ServiceError as error:
        if error.code not in codes:
            raise


class VerificationError(NukezError):
    """A receipt or a log that does not hold. `check` names the step that found it."""

    def __init__(self, check: str, detail: str) -> None:
        super().__init__(check, detail)
        self.check = check
        self.detail = detail

    def __str__(self) -> str:
        return f"the {self.check} check failed: {self.detail}"


class UntrustedKeyError(VerificationError):
    """The service signs with a key that is not pinned."""


class AlarmError(NukezError):
    """An alert's webhook or command failed. `retry` is false once a command has run."""

    def __init__(self, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.retry = retry
