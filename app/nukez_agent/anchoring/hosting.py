"""Running the embedded chain and the workers beside the service, in threads of its parent process."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress

from nukez_chain import ChainError, ChainReader
from nukez_chain.embedded import EmbeddedChain
from nukez_chain.nodes import open_reader

from ..errors import SetupError
from ..settings import Settings
from ..storage.anchors import deactivate_chains
from ..storage.database import Database
from .lease import Lease
from .running import Runner
from .targets import NAMES, Target, configured_targets, embedded_folder
from .worker import Worker

# How long start-up waits for a node, and for a chain on this machine, which is slow only if we are.
START_SECONDS, EMBEDDED_START_SECONDS = 8.0, 60.0
STOP_SECONDS = 3.0


@contextmanager
def start_anchoring(settings: Settings, chain_port: int) -> Iterator[list[str]]:
    """Anchor until the block ends. Gives a line about each chain, once each was checked or is too slow."""
    with ExitStack() as stack:
        embedded_url = None if settings.solana_rpc_url else _host(stack, settings, chain_port)
        targets = configured_targets(settings, embedded_url)
        ready: Future[list[str]] = Future()
        stop: Future[None] = Future()
        thread = stack.enter_context(ThreadPoolExecutor(1, "anchoring"))
        stack.callback(stop.set_result, None)
        done = thread.submit(asyncio.run, _anchor(settings, targets, ready, stop))
        wait([ready, done], return_when=FIRST_COMPLETED)  # type: ignore[arg-type]
        if done.done():
            done.result()
        yield ready.result()


@contextmanager
def reach_targets(settings: Settings) -> Iterator[list[Target]]:
    """The configured chains, for a tool. If the service is stopped, this serves the embedded one."""
    folder = embedded_folder(settings)
    with ExitStack() as stack:
        embedded_url = None
        if not settings.solana_rpc_url and folder.exists():
            embedded_url = EmbeddedChain.served_at(folder) or _host(stack, settings, 0)
        yield configured_targets(settings, embedded_url)


@contextmanager
def open_readers(settings: Settings) -> Iterator[list[ChainReader]]:
    """A reader for each configured node that answers."""
    with reach_targets(settings) as targets, ExitStack() as stack:
        readers = []
        for target in targets:
            with suppress(ChainError):
                readers.append(stack.enter_context(open_reader(target.url)))
        yield readers


def _host(stack: ExitStack, settings: Settings, port: int) -> str:
    try:
        return stack.enter_context(EmbeddedChain(embedded_folder(settings), port)).url
    except ChainError as error:
        raise SetupError(str(error)) from None


async def _anchor(
    settings: Settings, targets: list[Target], ready: Future[list[str]], stop: Future[None]
) -> None:
    async with Database(settings) as database, AsyncExitStack() as writers:
        runners = [
            Runner(Worker(database, target, await writers.enter_async_context(target.open_writer())))
            for target in targets
        ]
        await _retire_others(database, targets)
        stopping = asyncio.Event()
        tasks = [asyncio.create_task(runner.run(stopping)) for runner in runners]
        embedded = None if settings.solana_rpc_url else runners[0]
        waits = (
            _greeting(one, EMBEDDED_START_SECONDS if one is embedded else START_SECONDS) for one in runners
        )
        ready.set_result(await asyncio.gather(*waits))

        await asyncio.wrap_future(stop)
        stopping.set()
        _, stuck = await asyncio.wait(tasks, timeout=STOP_SECONDS)
        for task in stuck:
            task.cancel()
        await asyncio.gather(*stuck, return_exceptions=True)


async def _retire_others(database: Database, targets: list[Target]) -> None:
    """A chain that is no longer configured stops being active, unless another host anchors there."""
    for namespace in NAMES.keys() - {target.namespace for target in targets}:
        if not await Lease(database, namespace).is_taken():
            async with database.writing() as connection:
                await deactivate_chains(connection, namespace)


async def _greeting(runner: Runner, patience: float) -> str:
    with suppress(TimeoutError):
        await asyncio.wait_for(runner.tried.wait(), patience)
    worker = runner.worker
    if worker.chain is None:
        return f"{worker.target.name}, once its node answers ({runner.trouble or 'no answer yet'})"
    line = f"{worker.target.describe(worker.chain)}, paid for by {worker.signer}"
    return f"{line} ({runner.trouble})" if runner.trouble else line
