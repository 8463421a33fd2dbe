"""URLs as providers hand them out, against a real PostgreSQL that takes only TLS and asks for a password."""

import asyncio
import os
import socket
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest
from sqlalchemy import text

from nukez_agent.errors import SetupError, StorageError
from nukez_agent.settings import Settings
from nukez_agent.storage.database import Database, describe_database
from support.hosted import ENCRYPTED, PASSWORD
from support.postgres import Postgres


@pytest.fixture(autouse=True)
def _no_libpq_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


def url_of(server, options="", hosts="127.0.0.1:{port}"):
    url = f"postgres://tenant:{quote(PASSWORD, safe='')}@{hosts}/shop?{options}"
    return url.format(port=server.port, ca=getattr(server, "ca", ""))


def ask(url, query=ENCRYPTED):
    async def run():
        async with Database(Settings(database_url=url)) as database, database.reading() as connection:
            return await connection.scalar(text(query))

    return asyncio.run(run())


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=require&channel_binding=require",  # Neon's
        "require_auth=scram-sha-256&hostaddr=127.0.0.1",
        "channel_binding=disable&gssencmode=disable&sslsni=1&sslcompression=0",
        "sslmode=require&connect_timeout=15",
        "connect_timeout=0&keepalives=0",
        "ssl=true",
        "requiressl=1",
        "sslmode=verify-full&sslrootcert={ca}&target_session_attrs=read-write&load_balance_hosts=random",
    ],
)
def test_a_providers_options_work(hosted, options):
    assert ask(url_of(hosted, options)) is True


@pytest.mark.parametrize(
    ("options", "setting", "value"),
    [
        ("options=-c%20work_mem%3D9MB", "work_mem", "9MB"),
        ("fallback_application_name=nukez", "application_name", "nukez"),
    ],
)
def test_server_settings_reach_the_server(hosted, options, setting, value):
    assert ask(url_of(hosted, options), f"SHOW {setting}") == value


def test_other_spellings_of_one_url(hosted):
    assert ask(url_of(hosted).replace("postgres:", "postgresql+psycopg:"))
    named = f"host=127.0.0.1&port={hosted.port}&dbname=shop&user=tenant&password={quote(PASSWORD)}"
    assert ask(f"postgresql://?{named}", "SELECT current_database()") == "shop"
    url = f"postgresql://127.0.0.1:{hosted.port}/shop?user=nukez&application_name=me%40home"
    assert ask(url, "SHOW application_name") == "me@home"


def test_cloud_sqls_socket_folder_with_colons_in_its_name():
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "project:region:instance")
        folder.mkdir()
        for each in (folder.parent, folder):
            each.chmod(0o777)  # the server may run as another user
        with Postgres(f"unix_socket_directories={folder}") as server:
            for authority in ("", "localhost"):
                url = f"postgresql://nukez@{authority}/postgres?host={folder}&port={server.port}"
                assert ask(url, "SELECT inet_server_addr() IS NULL")  # so it is not TCP


@pytest.mark.parametrize("mode", ["", "&sslmode=require", "&sslmode=verify-full"])
def test_the_systems_authorities_check_the_certificate_and_its_name(hosted, monkeypatch, mode):
    options = f"sslrootcert=system{mode}"
    with pytest.raises(StorageError, match="certificate verify failed"):
        ask(url_of(hosted, options))
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.ca))
    assert ask(url_of(hosted, options)) is True
    with pytest.raises(StorageError, match="does not match"):
        ask(url_of(hosted, options, "127.0.0.2:{port}"))


def test_the_systems_authorities_go_with_a_client_certificate_and_a_version(hosted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.ca))
    hosted.client_pem.chmod(0o600)
    options = "sslrootcert=system&ssl_max_protocol_version=TLSv1.2"
    options += f"&sslcert={hosted.client_pem}&sslkey={hosted.client_pem}"
    url = f"postgresql://certified@127.0.0.1:{hosted.port}/shop?{options}"
    assert ask(url, ENCRYPTED.replace("SELECT ssl", "SELECT version")) == "TLSv1.2"


def test_tls_is_never_weaker_than_the_url_asks(hosted, postgres, monkeypatch):
    for options in ("ssl=true", "sslrootcert=system", f"sslrootcert={hosted.ca}"):
        with pytest.raises(StorageError, match="does not support SSL"):
            ask(url_of(postgres, options))
    with pytest.raises(StorageError, match="does not match"):
        ask(url_of(hosted, "sslmode=verify-full&sslrootcert={ca}", "127.0.0.2:{port}"))
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(StorageError, match="channel binding required"):
        ask(f"postgresql://nukez@127.0.0.1:{hosted.port}/shop")


def test_several_hosts_are_tried_until_one_can_write(hosted, postgres):
    postgres.sql("postgres", "CREATE ROLE tenant LOGIN; CREATE DATABASE shop")
    postgres.sql("postgres", "ALTER DATABASE shop SET default_transaction_read_only = on")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = (1, silent.getsockname()[1], postgres.port, hosted.port)
        url = url_of(hosted, "connect_timeout=2", ",".join(f"127.0.0.1:{port}" for port in ports))
        assert ask(url, "SELECT inet_server_port()") == hosted.port
    assert describe_database(Settings(database_url=url)).endswith(f",{hosted.port}/shop")
    assert ask(url_of(hosted, "host=127.0.0.1,127.0.0.1&port=1,{port}", hosts=""))
    with pytest.raises(StorageError, match="Connection refused"):
        ask(url_of(hosted, hosts="127.0.0.1:1,127.0.0.1:2"))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("pgbouncer=true", "pgbouncer is not one of libpq's"),
        ("search_path=attic", "write options=-c%20search_path%3DVALUE"),
        ("sslMode=verify-full", "sslMode is not one of libpq's options: write sslmode="),
        ("ssl=require", "write sslmode="),
        ("host=db..example", "db..example is no host's name"),
        ("sslmode=verify", "invalid sslmode value"),
        ("sslmode=verify-ca&sslrootcert=absent.pem", '"absent.pem" does not exist'),
        ("connect_timeout=soon", "connect_timeout"),
        ("port=1,2", "port"),
    ],
)
def test_an_option_that_cant_be_met_is_named(hosted, options, named):
    with pytest.raises((SetupError, StorageError), match=named) as caught:
        ask(url_of(hosted, options))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "password", ["secret/x", "1/secret", "x@secret", "secret%zz", "1/x?secret=1", "secret x", "secret%ff"]
)
def test_a_password_that_was_not_escaped_is_never_shown(password):
    with pytest.raises(SetupError, match="%2F for /") as caught:
        ask(f"postgresql://tenant:{password}@127.0.0.1:1/shop")
    assert "secret" not in str(caught.value)
