"""A log in this process, for tests that reach between the service's steps."""

import asyncio
import shutil
import sqlite3
from contextlib import asynccontextmanager, closing

from rich.progress import Progress

from nukez_agent.audit import audit_log
from nukez_agent.log.continuity import Published
from nukez_agent.log.sequencer import Sequencer
from nukez_agent.server.serve import prepare_log
from nukez_agent.settings import Settings
from nukez_agent.storage.database import Database
from nukez_protocol import sign_snapshot

from .samples import Key, snapshot


def submissions(count):
    key = Key()
    return [sign_snapshot(snapshot(), key) for _ in range(count)]


class Log:
    """`database` holds the settings of the fixture of that name."""

    def __init__(self, data_dir, database, postgres=None):
        self.settings = Settings(data_dir=data_dir, database_url=database.get("NUKEZ_DATABASE_URL"))
        self._postgres = postgres

    @asynccontextmanager
    async def sequencer(self, kind=Database):
        signer = await prepare_log(self.settings)
        async with kind(self.settings) as database:
            yield Sequencer(self.settings, database, signer, Published(self.settings.data_dir, signer.key))

    def append(self, batch):
        """As a process that starts, appends and stops."""

        async def run():
            async with self.sequencer() as sequencer:
                return await sequencer.append(batch)

        return asyncio.run(run())

    def audit(self, ask_chains=False):
        return asyncio.run(audit_log(self.settings, Progress(disable=True), ask_chains=ask_chains))

    def sql(self, script):
        if self.settings.database_url:
            self._postgres.sql(self.settings.database_url, script)
        else:
            with closing(sqlite3.connect(self.settings.data_dir / "nukez.db")) as connection:
                connection.executescript(script)

    def back_up(self):
        """Copy the database, which nothing may have open. Returns a function that restores the copy."""
        if url := self.settings.database_url:
            name, copy = (each.rpartition("/")[2] for each in (url, self._postgres.new_database(url)))
            restore = f"DROP DATABASE {name} WITH (FORCE); CREATE DATABASE {name} TEMPLATE {copy};"
            return lambda: self._postgres.sql("postgres", restore)
        path = self.settings.data_dir / "nukez.db"
        copy = shutil.copy(path, path.with_name("backup"))
        return lambda: shutil.copy(copy, path)
