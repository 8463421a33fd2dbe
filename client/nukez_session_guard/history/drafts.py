"""Read new sessions on other cores.

A draft counts a session as if no other held any of its history. That is nearly always so, and `Update` finds
out when it claims the draft's ids. Where a draft is wrong or missing, the session is read in the usual way.
"""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from nukez_analysis.prices import load_prices

from ..agents.lines import RewrittenError
from ..agents.protocol import Transcript
from ..agents.reading import begin_reading
from ..agents.registry import AGENTS
from ..measure.phrases import Phrases
from .projects import UNKNOWN_PROJECT

_FEWEST_BYTES = 32 << 20  # less is read before other processes have paid for their start
_LARGEST_SESSION = 32 << 20  # a draft holds all its ids in memory
_MOST_PROCESSES = 3  # more would only wait for the one that stores the drafts, and take memory
_SESSIONS_PER_TASK = 4
_LARGE_BLOCK = 16 << 20


class Draft(Struct):
    reading: bytes  # as it is stored
    ids: bytes  # a JSON list, which passes between processes several times faster than a set


@contextmanager
def drafting(
    transcripts: Sequence[Transcript], new: set[str], phrases: Phrases
) -> Iterator[Iterator[Draft | None]]:
    """A draft, or None, for each of `transcripts`. `new` holds the ids of the sessions that need one."""
    wanted = [each.session_id in new and each.size <= _LARGEST_SESSION for each in transcripts]
    chosen = [each for each, is_wanted in zip(transcripts, wanted, strict=True) if is_wanted]
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    with ExitStack() as stack:
        is_worth_it = processes > 1 and sum(each.size for each in chosen) >= _FEWEST_BYTES
        drafts = _start(stack, processes, chosen, phrases) if is_worth_it else iter(())
        if is_worth_it:
            load_prices()  # The sessions are priced next, and this process has nothing to store yet.
        yield (next(drafts, None) if is_wanted else None for is_wanted in wanted)


def _start(
    stack: ExitStack, processes: int, transcripts: list[Transcript], phrases: Phrases
) -> Iterator[Draft | None]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    from nukez_terminal.children import isolate_children

    def until_broken(drafts: Iterator[Draft | None]) -> Iterator[Draft | None]:
        with suppress(BrokenProcessPool):
            yield from drafts

    # An agent can't be sent to another process, so its name stands for it.
    tasks = [(each.agent.name, each.path, each.session_id, each.rank, each.subagents) for each in transcripts]
    isolate_children()
    try:
        pool = ProcessPoolExecutor(processes, initializer=_prepare_helper)
        stack.callback(pool.shutdown, cancel_futures=True)
        return until_broken(pool.map(partial(_draft, phrases), tasks, chunksize=_SESSIONS_PER_TASK))
    except (
        OSError,
        NotImplementedError,
        BrokenProcessPool,
    ):  # a sandbox may allow no processes or semaphores
        return iter(())


def _prepare_helper() -> None:
    """Ctrl-C is the parent's to handle. If that is killed, nothing else would end this process."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    bytes(_LARGE_BLOCK)  # having freed this, glibc keeps each batch's memory for the next
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _draft(phrases: Phrases, task: tuple[Any, ...]) -> Draft | None:
    name, path, session_id, rank, subagents = task
    agent = next(each for each in AGENTS if each.name == name)
    transcript = Transcript(agent, path, session_id, rank, 0, subagents)
    reading, claimed = begin_reading(transcript, UNKNOWN_PROJECT), set[str]()

    def claim(ids: set[str]) -> set[str]:
        fresh = ids - claimed
        claimed.update(fresh)
        return fresh

    try:
        for _ in reading.advance(transcript, claim, phrases):
            pass
    except RewrittenError:
        return None
    return Draft(msgspec.msgpack.encode(reading), msgspec.json.encode(claimed))
