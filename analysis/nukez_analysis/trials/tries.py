"""One try of a run, as its snapshot tells it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .plan import Hash

# A try is void if its end was not the agent's doing, as in an outage. The run is then tried again.
Outcome = Literal["solved", "failed", "void"]


class TrialMember(Struct, frozen=True, omit_defaults=True, rename={"attempt": "try"}):
    """The member `trial` of a try's snapshot."""

    plan: Hash
    run: Annotated[int, Meta(ge=0)]
    attempt: Annotated[int, Meta(ge=1)]
    outcome: Outcome
    seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # how long the agent worked

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = msgspec.to_builtins(self)
        return data


class Try(Struct, frozen=True):
    trial: TrialMember
    snapshot: Mapping[str, Any]


def read_try(snapshot: Mapping[str, Any]) -> Try:
    """Raises `msgspec.ValidationError` if the snapshot's `trial` is missing or malformed."""
    return Try(msgspec.convert(snapshot.get("trial"), TrialMember), snapshot)
