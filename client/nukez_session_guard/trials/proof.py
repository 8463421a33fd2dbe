"""A trial's dealings with the service that registers it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from ..errors import InputError, ServiceError
from ..home.settings import Settings
from ..locker.gathering import Tell, Written
from ..recording.trials import register_plan, registry_for, sign_tries, signed_tries, trial_evidence
from ..teams.store import at_service
from .store import StoredTry, Trial


@dataclass(frozen=True)
class Proof:
    settings: Settings
    trial: Trial

    def register(self, tell: Tell) -> None:
        """Call this before any run. A plan that is logged after one proves nothing, so that is never done."""
        trial = self.trial
        if registry := self._at_registry():
            with suppress(ServiceError):  # a service that was restored from a backup may have lost the plan
                register_plan(registry, trial.plan, wait=0)
        elif not (trial.details.unregistered or trial.tries() or trial.unfinished()) and (
            url := registry_for(self.settings, trial.details.project)
        ):
            try:
                number = register_plan(self.settings, trial.plan, tell)
            except ServiceError as error:
                raise ServiceError(
                    f"no run was made, since the plan could not be registered: {error}. Try again with "
                    f"`nukez trial resume {trial.id}`, or add --unregistered to that to do without proof"
                ) from None
            trial.change(registry=url)
            tell(f"It is registered as your key's plan number {number}.")

    def do_without(self) -> None:
        """This lasts, so that no later `resume` tells a service after all."""
        if url := self.trial.details.registry:
            raise InputError(
                f"trial {self.trial.id} is registered at {url} already: leave out --unregistered"
            )
        self.trial.change(unregistered=True)

    def restore_tries(self) -> None:
        """A try that was signed stands, even if its folder is gone. Its run must not get a second chance."""
        if registry := self._at_registry():
            stored = {(each.trial.run, each.trial.attempt) for each in self.trial.tries()}
            for each in signed_tries(registry, self.trial.plan, self.trial.details.project):
                if (each.trial.run, each.trial.attempt) not in stored:
                    self.trial.add(StoredTry(each.trial, each.snapshot, lasted=each.trial.seconds or 0))

    def sign(self, tries: Iterable[StoredTry]) -> None:
        """A try is stored before it is signed, so that a crash can't give its run two outcomes."""
        if registry := self._at_registry():
            sign_tries(registry, tries)

    def evidence(self, wait: float, tell: Tell) -> Written:
        if not (registry := self._at_registry()):
            raise InputError(
                f"trial {self.trial.id} is not registered, so there is no evidence of it: agree to a service "
                f"with `nukez init`, and then run `nukez trial repeat {self.trial.id}`"
            )
        self.sign(tries := self.trial.tries())
        written = trial_evidence(registry, self.trial.plan, self.trial.details.project, wait, tell)
        if (lacking := len(tries) + 1 - len(written.receipts)) > 0:  # one receipt is the plan's
            tell(
                f"The evidence will lack {lacking} of the {len(tries)} tries, which you erased or signed with"
                " another key. Its reader will find the trial incomplete."
            )
        return written

    def _at_registry(self) -> Settings | None:
        """The runs must go to the plan's log, even if the user has since moved to another service."""
        url = self.trial.details.registry
        return at_service(self.settings, url) if url else None
