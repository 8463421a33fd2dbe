"""What the user has agreed to send to a service."""

from collections.abc import Collection

from ..history.exclusions import Exclusions
from ..history.projects import load_aliases, resolve_alias
from ..home.settings import Agreements, Settings, save_settings, saved_agreements, saved_withdrawals
from .schema import open_database

NO_SERVICE = "none"


class Consent:
    """The user's answer for the service at `settings.url`. It is read afresh, since a worker outlives it.

    `nukez init` and `nukez team join` record it: every project, or a scope of some. A scope binds every
    sender. With no answer, only a sender that the user started in order to send may do so: see
    `needs_agreement`.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._exclusions = Exclusions(settings.home)

    @property
    def given(self) -> bool:
        url = self._settings.url
        return url in self._agreements() and url not in saved_withdrawals(self._settings.home)

    @property
    def scope(self) -> set[str] | None:
        """The only projects that may go to this service, or None if there is no such limit."""
        agreed = self._agreements().get(self._settings.url, "all")
        return None if agreed == "all" else set(agreed)

    @property
    def missing(self) -> bool:
        """Whether this sender has to wait for an answer."""
        return self._settings.needs_agreement and not self.given

    @property
    def addressee(self) -> str:
        """The service that a new snapshot waits for. One that waits for none is sent by no other program."""
        return NO_SERVICE if self.missing else self._settings.url

    def covers(self, project: str) -> bool:
        """Whether the user has agreed that this project goes to this service."""
        return self.given and not self.private([project])

    def private(self, projects: Collection[str]) -> set[str]:
        """Those of `projects` that are excluded, or outside the scope."""
        private = self._exclusions.among(projects)
        if (scope := self.scope) is not None:
            aliases = load_aliases(self._settings.home)
            inside = {resolve_alias(project, aliases) for project in scope}
            private |= {project for project in projects if resolve_alias(project, aliases) not in inside}
        return private

    def withheld(self, projects: Collection[str]) -> set[str]:
        """Those of `projects` that this sender may neither send nor name."""
        return set(projects) if self.missing else self.private(projects)

    def agree(self, projects: Collection[str] | None) -> None:
        """Add these projects to the scope, and hold back all others. None agrees to every project."""
        withdrawn = [url for url in saved_withdrawals(self._settings.home) if url != self._settings.url]
        save_settings(self._settings.home, agreed=self._widened(projects), withdrawn=withdrawn or None)

    def widen(self, projects: Collection[str] | None) -> None:
        """Add to the scope, if there is one. This begins no agreement, and so holds nothing back."""
        if self.scope is not None:
            save_settings(self._settings.home, agreed=self._widened(projects))

    def withdraw(self, *, everywhere: bool = False) -> None:
        """Have hooks wait for a new answer. The scope stays, since to drop it would let more be sent."""
        home = self._settings.home
        if urls := {url for url in self._agreements() if everywhere or url == self._settings.url}:
            save_settings(home, withdrawn=sorted(urls.union(saved_withdrawals(home))))

    def _widened(self, projects: Collection[str] | None) -> Agreements:
        scope = sorted({*(projects or ()), *(self.scope or ())})
        return self._agreements() | {self._settings.url: "all" if projects is None else scope}

    def _agreements(self) -> Agreements:
        return saved_agreements(self._settings.home, self._scopes_in_database)

    def _scopes_in_database(self) -> Agreements:
        """Where 0.2.0 kept them. A project with no name stood for an empty scope."""
        rows = open_database(self._settings.home).typed(
            tuple[str, str], "SELECT service, project FROM scopes"
        )
        return {url: [name for service, name in rows if service == url and name] for url, _ in rows}
