"""Which sessions stand on each side of a comparison, and why others that fit one don't."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from ..session import Session
from .selectors import Selector, models_among

Stratum = tuple[str, str]
"""A person and a project. Only sessions of one stratum are compared with each other."""


class Sides(Struct, frozen=True):
    sessions: tuple[list[Session], list[Session]]
    left_out: Counter[str]
    between_members: bool  # then only the project is held the same

    def stratum(self, session: Session) -> Stratum:
        return "" if self.between_members else session.member or "", session.project


def why_not_comparable(session: Session) -> str | None:
    if session.snapshot.several_models:
        return "several_models"
    return "partly_read" if session.get("partly_read") else None


def fitting(
    sessions: Iterable[Session], a: Selector, b: Selector, models: Mapping[str, str] | None = None
) -> Sides:
    found = Sides(([], []), Counter(), a.terms.get("member") != b.terms.get("member"))
    for each in sessions:
        in_a, in_b = a.fits(each, models), b.fits(each, models)
        if not (in_a or in_b):
            continue
        if reason := "both_sides" if in_a and in_b else why_not_comparable(each):
            found.left_out[reason] += 1
        else:
            found.sessions[in_b].append(each)
    return found


def choose(sessions: Iterable[Session], a: Selector, b: Selector) -> Sides:
    """The sessions that fit, under any spelling of a model, in the strata that both sides have."""
    sessions = list(sessions)
    found = fitting(sessions, a, b, models_among(sessions, a.terms.get("model"), b.terms.get("model")))
    if not all(found.sessions):  # an empty side has no projects yet, so it rules none out
        return found
    shared = set.intersection(*({*map(found.stratum, side)} for side in found.sessions))
    for side in found.sessions:
        kept = [each for each in side if found.stratum(each) in shared]
        found.left_out.update(["unshared_project"] * (len(side) - len(kept)))
        side[:] = kept
    return found
