"""Starting the service, and what an operator is told when the setup is wrong."""

import asyncio
import json
import os
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nukez_agent.errors import SetupError
from nukez_agent.keys import load_ed25519_seed
from nukez_agent.server.serve import prepare_log
from nukez_agent.settings import Settings, load_settings
from nukez_agent.storage.database import Database, describe_database
from nukez_agent.storage.schema import metadata
from support.crowds import tls_arguments
from support.programs import nukez, run, script
from support.service import Service


def prepare(folder, **settings):
    return asyncio.run(prepare_log(Settings(data_dir=folder, **settings)))


def one_line_error(result):
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    return result.stderr


def test_it_says_what_to_type_next_and_keeps_its_secrets_private(service):
    assert f"attest --sample --url {service.url}" in service.banner
    assert service.well_known["log"]["key"] in service.banner
    for name in ("log-key.json", "nukez.db", "."):
        assert stat.S_IMODE((service.data_dir / name).stat().st_mode) & 0o077 == 0


def test_migrations_give_the_schema_that_the_code_expects_even_when_they_race(database, tmp_path):
    env = {"NUKEZ_DATA_DIR": str(tmp_path), **database}
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda _: run("nukez-agent", "migrate", "--json", env=env), range(3)))
    assert [json.loads(result.stdout or "{}").get("before", result.stderr) for result in results].count(
        None
    ) == 1
    assert [result.returncode for result in results] == [0, 0, 0]

    async def differences():
        settings = Settings(data_dir=tmp_path, database_url=database.get("NUKEZ_DATABASE_URL"))
        async with Database(settings) as opened, opened.reading() as connection:
            return await connection.run_sync(
                lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
            )

    assert asyncio.run(differences()) == []


def test_commits_are_durable_whatever_the_server_defaults_to(postgres, tmp_path):
    async def setting(url, query):
        async with (
            Database(Settings(data_dir=tmp_path, database_url=url), create=True) as opened,
            opened.writing() as connection,
        ):
            return (await connection.exec_driver_sql(query)).scalar()

    url = postgres.new_database()
    postgres.sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    plain = url.replace("postgresql://", "postgres://") + "?sslmode=prefer"
    assert asyncio.run(setting(plain, "SHOW synchronous_commit")) == "on"
    assert asyncio.run(setting(None, "PRAGMA synchronous")) == 2  # FULL


def test_a_newer_releases_database_is_left_alone(postgres, tmp_path):
    url = postgres.new_database()
    prepare(tmp_path, database_url=url)
    postgres.sql(url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match="newer release"):
        prepare(tmp_path, database_url=url)


def test_the_database_remembers_its_origin_and_key(tmp_path):
    key = prepare(tmp_path, log_origin="example.com/log").key
    assert prepare(tmp_path).key == key
    with pytest.raises(SetupError, match="NUKEZ_LOG_ORIGIN"):
        prepare(tmp_path, log_origin="example.com/other")

    other = tmp_path / "other.json"
    with pytest.raises(SetupError, match="NUKEZ_LOG_KEY_FILE"):
        prepare(tmp_path, log_key_file=other)
    assert not other.exists()
    load_ed25519_seed(other, create=True)
    with pytest.raises(SetupError, match="NUKEZ_LOG_KEY_FILE"):
        prepare(tmp_path, log_key_file=other)


def test_a_key_file_as_an_editor_saves_it_and_damaged(tmp_path):
    path = tmp_path / "key.json"
    seed, numbers = load_ed25519_seed(path, create=True), json.loads(path.read_text())
    path.write_bytes(b"\xef\xbb\xbf\r\n" + json.dumps(numbers, indent=1).replace("\n", "\r\n").encode())
    assert load_ed25519_seed(path, create=True) == seed
    for text, reason in (("", "not a key file"), ("64", "not a key file"), (str(numbers[::-1]), "halves")):
        path.write_text(text)
        with pytest.raises(SetupError, match=reason):
            load_ed25519_seed(path, create=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NUKEZ_LOG_ORIGIN", "has a secret"),
        ("NUKEZ_RATE_LIMIT", "-1"),
        ("NUKEZ_ANCHOR_INTERVAL", "nan"),
        ("NUKEZ_PUBLIC_URL", "secret.example"),
        ("NUKEZ_ALLOWED_SIGNERS", "secret"),
        ("NUKEZ_SOLANA_RPC_URL", "node.example/?key=secret"),
        ("NUKEZ_SOLANA_RPC_URL", "http://"),
        ("NUKEZ_MONAD_RPC_URL", "devnet"),
        ("NUKEZ_DATABASE_URL", "mysql://user:secret@host/name"),
        ("NUKEZ_DATABASE_URL", "sqlite://"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name) as caught:
        describe_database(load_settings())
    assert "secret" not in str(caught.value)


def test_a_busy_port_a_missing_certificate_and_a_database_that_is_down():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in one_line_error(run("nukez-agent", "serve", "--port", taken.getsockname()[1]))
    assert "a.pem" in one_line_error(run("nukez-agent", "serve", "--tls-cert", "a.pem", "--tls-key", "b.pem"))
    down = {"NUKEZ_DATABASE_URL": "postgresql://nukez:secret@127.0.0.1:1/nukez"}
    error = one_line_error(run("nukez-agent", "serve", "--port", 0, "--chain-port", 0, env=down))
    assert "database" in error
    assert "secret" not in error


def test_sigterm_ends_a_start_that_is_waiting_for_the_database():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        env = {
            **os.environ,
            "NUKEZ_DATABASE_URL": f"postgresql://nukez@127.0.0.1:{silent.getsockname()[1]}/x",
        }
        command = [script("nukez-agent"), "serve", "--port", "0", "--chain-port", "0"]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process, silent.accept()[0]:
            process.terminate()
            assert (process.communicate()[1], process.returncode) == (b"", 0)


def test_https(tmp_path):
    arguments, tls = tls_arguments(tmp_path)
    with Service(tmp_path, args=arguments, verify=tls) as service:
        assert service.url.startswith("https://")
        verify = ["verify", service.attest()["receipt_id"], "--url", service.url, "--wait", 60]
        result = nukez(*verify, env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
        assert result.returncode == 0, result.stdout + result.stderr
