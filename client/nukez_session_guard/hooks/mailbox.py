"""The files in NUKEZ_HOME through which hooks and the worker talk. No operation here waits for a lock.

fired, fired-by/AGENT        touched by every hook
queue/SESSION.EVENT          a hook's note. A later one replaces it, so the queue stays small
open/SESSION.EVENT           a note that the worker took. It stays until that session's work is signed
worker, heartbeat            the worker's process id; touched while it makes progress
read/AGENT                   has the time of the latest note whose transcript could be read
verdicts/SESSION             the session's latest verdict, for the status line
messages/SESSION/EPISODE     what the session's hooks are to say
told/EPISODE                 a person was told
told/EPISODE.SESSION         that session's model was told; with `.unattended`, it was said with nobody there
problems/TOPIC, last-error   what is wrong now; what went wrong last
swept                        has the time when old files were last removed
installed/PLACE              a file that we put hooks in
"""

import json
import os
from zlib import crc32

VERSION = 1
DELIVERY = "delivery"  # the topic of a problem that loses nothing, since the outbox keeps what was signed


def file_key(text: str) -> str:
    """A file name that stands for any text."""
    data = text.encode("utf-8", "backslashreplace")
    return "".join(filter(str.isalnum, data[-40:].decode("ascii", "ignore"))) + f"-{crc32(data):08x}"


class Mailbox:
    def __init__(self, home: "str | os.PathLike[str]") -> None:
        self.home = os.fspath(home)
        self.folder = os.path.join(self.home, "hooks")

    def path(self, *names: str) -> str:
        return os.path.join(self.folder, *names)

    def names(self, *folder: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.path(*folder)) if not name.startswith("."))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def make(self, *folder: str) -> None:
        os.makedirs(self.home, 0o700, exist_ok=True)
        os.makedirs(self.folder, 0o700, exist_ok=True)
        os.makedirs(self.path(*folder), exist_ok=True)

    def write(self, *names: str, **fields: object) -> None:
        """Replace a file in one step. It is not synced: the transcript is the record, and this a hint."""
        self.make(*names[:-1])
        draft = self.path(*names[:-1], f".{os.urandom(8).hex()}")
        try:
            with open(draft, "w", encoding="ascii") as file:
                file.write(json.dumps({"version": VERSION, **fields}))
            os.replace(draft, self.path(*names))
        except OSError:
            _remove(draft)
            raise

    def read(self, *names: str) -> dict[str, str]:
        """The file's text fields, or none if it is gone or damaged."""
        try:
            with open(self.path(*names), "rb") as file:
                fields = json.loads(file.read())
            return {name: value for name, value in fields.items() if isinstance(value, str)}
        except (OSError, ValueError, AttributeError):
            return {}

    def remove(self, *names: str) -> bool:
        return _remove(self.path(*names))

    def modified(self, *names: str) -> float | None:
        try:
            return os.stat(self.path(*names)).st_mtime
        except OSError:
            return None

    def claim(self, *names: str) -> bool:
        """Create an empty file. Of all who try, one succeeds."""
        self.make(*names[:-1])
        try:
            os.close(os.open(self.path(*names), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            return False
        return True

    def touch(self, *names: str, at: float | None = None) -> None:
        """Set a file's time, by default to now. An empty file is made if there is none."""
        try:
            os.utime(self.path(*names), None if at is None else (at, at))
        except FileNotFoundError:
            self.claim(*names)
            os.utime(self.path(*names), None if at is None else (at, at))

    def note_error(self, message: str) -> None:
        self.write("last-error", message=message)

    def report(self, topic: str, message: str) -> None:
        """Record a problem, which stands until it is resolved."""
        self.write("problems", topic, message=message)
        self.note_error(message)

    def resolve(self, topic: str) -> None:
        self.remove("problems", topic)


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        return False
    return True
