"""What the service raises. No message holds a secret, so any of them may be logged.

ServiceError
├── SetupError
├── AuditFailure
├── Unavailable
│   ├── StorageError
│   └── LogConflict     which is an AuditFailure too
└── Refused
"""


class ServiceError(Exception):
    """The base of every error that the service raises on purpose."""


class SetupError(ServiceError):
    """A setting, a key or the database is not what the operator must give."""


class AuditFailure(ServiceError):
    """What is stored is not what was signed."""


class Unavailable(ServiceError):
    """The request was fine, and can be sent again later."""


class StorageError(Unavailable):
    """The database failed. A write may or may not have taken effect."""


class LogConflict(Unavailable, AuditFailure):
    """The database holds less than, or other than, what this log has already shown the world."""


class Refused(ServiceError):
    """A request that the service turns down, with the protocol's code for why."""

    def __init__(
        self, code: str, detail: str, *, reason: str | None = None, retry_after: int | None = None
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.reason = reason
        self.retry_after = retry_after
