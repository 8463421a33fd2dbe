"""The demo's ending: evidence of the change, checked as a stranger would."""

import json
from functools import partial
from typing import Any, cast

from nukez_analysis.comparison import METHOD

from ..locker.evidence import write_comparison
from ..locker.gathering import Gatherer
from ..locker.verifying import verify
from ..service.patient import open_service
from ..verification.evidence.comparison import ComparisonVerification
from ..verification.evidence.file import Question
from ..verification.report import Verification
from ..verification.trust import Pins
from .agents import CAREFUL, HASTY
from .simulation import UPGRADED, Simulation
from .stage import empty_home

QUESTION = Question(f"model={CAREFUL.name}", f"model={HASTY.name}", UPGRADED, METHOD)
SESSIONS_DROPPED = 5

ANCHOR_SECONDS = 60.0


def prove(simulation: Simulation) -> tuple[int, ComparisonVerification, ComparisonVerification]:
    """How many receipts the file holds, and what a stranger finds of it and of a thinned copy."""
    settings = simulation.settings
    with open_service(settings) as client:
        written = write_comparison(Gatherer(client, settings, simulation.signer), QUESTION, 0, ANCHOR_SECONDS)
    document = json.loads(written.data)
    whole, thinned = check_as_stranger(simulation, document, _thinned(document))
    return len(written.receipts), cast(ComparisonVerification, whole), cast(ComparisonVerification, thinned)


def check_as_stranger(simulation: Simulation, *documents: dict[str, Any]) -> list[Verification]:
    settings = simulation.settings
    pins = Pins(settings)
    payers = pins.signer_pins(settings.url)
    check = partial(
        verify,
        signer=simulation.signer.identity,
        log_key=str(pins.log_keys(settings.url)[-1]),
        anchor_signers=[each.signer for each in payers],
        rpc=[each.rpc_url for each in payers if each.rpc_url],
    )
    with empty_home(settings):
        return [check(each) for each in documents]


def _thinned(document: dict[str, Any]) -> dict[str, Any]:
    """A copy without the old model's least careful sessions, which makes the change look larger."""

    def awkwardness(receipt: dict[str, Any]) -> tuple[bool, float]:
        snapshot = json.loads(receipt["signed_snapshot"])
        return snapshot["agent"]["model"] != CAREFUL.name, snapshot["research_mutation_ratio"]

    return document | {"receipts": sorted(document["receipts"], key=awkwardness)[SESSIONS_DROPPED:]}
