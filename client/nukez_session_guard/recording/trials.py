"""The proof of a trial: registering its plan, signing its tries, and writing and reading its evidence."""

from collections.abc import Iterable
from pathlib import Path

from nukez_analysis.trials.plan import Plan
from nukez_analysis.trials.tries import Try, read_try
from nukez_protocol import Submission, locker_id, records
from nukez_protocol.receipt import AnyReceipt
from nukez_protocol.records import Record, sign_record

from ..errors import InputError, ServiceError, VerificationError
from ..home.settings import Settings
from ..locker.consent import Consent
from ..locker.delivery import deliver
from ..locker.gathering import Gatherer, Tell, Written, wait_for_anchor
from ..locker.records import SignedRecords, read_records, send_record
from ..locker.streams import Streams
from ..locker.verifying import verify
from ..service.patient import open_service
from ..verification.evidence.file import trial_bytes
from ..verification.evidence.trial import TrialVerification
from ..verification.history import check_history
from ..verification.proofs import check_logged
from ..verification.trust import Pins
from .recorder import Recorder

_PLAN_ANCHOR_SECONDS = 120.0
_MOST_RACES = 5


def registry_for(settings: Settings, project: str) -> str | None:
    """The service that the user has agreed to for this project. With none, a trial is not registered."""
    return settings.url if Consent(settings).covers(project) else None


def register_plan(
    settings: Settings, plan: Plan, tell: Tell = lambda _: None, wait: float = _PLAN_ANCHOR_SECONDS
) -> int:
    """Returns its number. Only an anchor shows that it came before the runs, so this waits for one."""
    with open_service(settings) as client:
        gatherer = Gatherer(client, settings, Recorder(settings).signer)
        record = _log_plan(gatherer, plan)
        _plan_receipt(gatherer, record, wait if Pins(settings).signer_pins(client.url) else 0, tell)
    assert isinstance(record.act, records.Plan)
    return record.act.number


def sign_tries(settings: Settings, tries: Iterable[Try]) -> None:
    """Sign those that are new, and try to deliver them. An outage leaves them in the outbox."""
    recorder = Recorder(settings)
    recorder.streams.queue_many(map(_snapshot_of, tries), recorder.signer)
    deliver(settings)


def signed_tries(settings: Settings, plan: Plan, project: str) -> list[Try]:
    signer = Recorder(settings).signer.identity
    return [read_try(each.snapshot) for each in _submissions_of(plan, settings, signer, project)]


def trial_evidence(settings: Settings, plan: Plan, project: str, wait: float, tell: Tell) -> Written:
    if Consent(settings).private([project]):
        raise InputError(f"{project} is now kept on this machine, so no evidence of its trial is written")
    with open_service(settings) as client:
        gatherer = Gatherer(client, settings, Recorder(settings).signer)
        if not (record := _saved_record(gatherer, plan)):
            raise InputError(
                f"this trial was not registered at {client.url}, so there is no evidence of it: "
                "run `nukez init`, and then `nukez trial repeat`"
            )
        tries = _submissions_of(plan, settings, gatherer.signer.identity, project)
        receipts = [each.receipt for each in gatherer.receipts(tries, wait, tell)]
        planned = _plan_receipt(gatherer, record, 0 if receipts else wait, tell)  # a run's anchor will do
    if any(each.log.index < planned.log.index for each in receipts):
        raise ServiceError(f"{client.url} logged runs before their plan, so no evidence could pass")
    data, documents = trial_bytes(plan, planned, receipts), [planned, *receipts]
    return Written(data, documents, [project], gatherer.key_options(documents))


def read_trial(path: Path) -> tuple[Plan, list[Try]]:
    """From anyone's evidence file. It is refused if a check fails, but no key has to be trusted."""
    found = verify(path, offline=True)
    if failed := [each for each in found.checks if each.status == "failed"]:
        raise InputError(f"{path} is not valid: {failed[0].detail}")
    if not isinstance(found, TrialVerification):
        raise InputError(f"{path} is not the evidence of a trial")
    if not found.plan:
        raise InputError(f"{path} can't be checked: {found.checks[0].detail}")
    return found.plan, list(found.tries)


def _snapshot_of(each: Try) -> dict[str, object]:
    """Its id comes from its place in the plan, so that signing it again adds nothing."""
    trial = each.trial
    session = f"trial-{trial.plan[:16]}-{trial.run}-{trial.attempt}"
    return {**each.snapshot, "session_id": session, "trial": trial.to_dict(), "final": True}


def _log_plan(gatherer: Gatherer, plan: Plan) -> Record:
    """Have the service log the plan under this key's next number, unless it has the plan already."""
    client, settings, signer = gatherer.client, gatherer.settings, gatherer.signer
    if saved := _saved_record(gatherer, plan):
        return send_record(client, settings, saved).record  # a restored service may have lost it
    races = 0
    while True:
        listed = read_records(client, settings, locker_id(signer.identity), gatherer.token())
        own = _plans(each.record for each in listed if each.record.signer == signer.identity)
        # The answer to an earlier attempt may have been lost, though the service took it.
        record = next((record for act, record in own if act.hash == plan.hash), None)
        act = records.Plan(client.url, plan.hash, len(plan.runs), len(own) + 1)
        try:
            return send_record(client, settings, record or sign_record(act, signer)).record
        except ServiceError as error:  # another trial may have taken that number meanwhile
            if error.code != "invalid_record" or (races := races + 1) == _MOST_RACES:
                raise


def _plan_receipt(gatherer: Gatherer, record: Record, wait: float, tell: Tell) -> AnyReceipt:
    """The verified receipt of a logged plan, with an anchor if one comes within `wait` seconds."""

    def fetch() -> AnyReceipt:
        return gatherer.client.any_receipt(record.oev.receipt_id)

    wait_for_anchor(fetch, wait, tell)
    receipt = fetch()
    if (receipt.signed_text, receipt.oev) != (record.signed_text, record.oev):
        raise VerificationError("receipt_id", f"{gatherer.client.url} gave the receipt of another record")
    check_logged(receipt, [gatherer.log_key])
    check_history(gatherer.client, Pins(gatherer.settings), gatherer.log_key, [receipt.log.checkpoint])
    return receipt


def _submissions_of(plan: Plan, settings: Settings, signer: str, project: str) -> list[Submission]:
    """The tries that this key, or a former one, has signed and not erased."""
    plan_hash = plan.hash
    return [
        each
        for each in Streams(settings).in_each_series(signer, [project])
        if isinstance(trial := each.snapshot.get("trial"), dict) and trial.get("plan") == plan_hash
    ]


def _saved_record(gatherer: Gatherer, plan: Plan) -> Record | None:
    wanted = (gatherer.client.url, plan.hash)
    saved = _plans(SignedRecords(gatherer.settings).all())
    return next((record for act, record in saved if (act.audience, act.hash) == wanted), None)


def _plans(among: Iterable[Record]) -> list[tuple[records.Plan, Record]]:
    return [(each.act, each) for each in among if isinstance(each.act, records.Plan)]
