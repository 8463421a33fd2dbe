"""URLs as providers hand them out, against a real PostgreSQL that takes only TLS and asks for a password."""

import asyncio
import os
import socket
from urllib.parse import quote

import pytest

from nukez_agent.errors import SetupError, StorageError
from nukez_agent.settings import Settings
from nukez_agent.storage.database import Database, describe_database, driver_of
from support.hosted import ENCRYPTED, PASSWORD


@pytest.fixture(autouse=True)
def _no_libpq_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


def url_of(server, options="", hosts="127.0.0.1:{port}"):
    url = f"postgres://tenant:{quote(PASSWORD, safe='')}@{hosts}/shop?{options}"
    return url.format(port=server.port, ca=getattr(server, "ca", ""))


def ask(url, query=ENCRYPTED):
    """The value of a query, or of a function of asyncpg's connection."""

    async def run():
        async with Database(Settings(database_url=url)) as database, database.reading() as connection:
            driver = driver_of(connection)
            return query(driver) if callable(query) else await driver.fetchval(query)

    return asyncio.run(run())


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=require&channel_binding=prefer",
        "channel_binding=disable&gssencmode=disable&sslsni=1&sslcompression=0",
        "sslmode=require&connect_timeout=15",
        "connect_timeout=0&keepalives=0",
        "ssl=true",
        "ssl=require",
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
        ("search_path=attic", "search_path", "attic"),
        ("fallback_application_name=nukez", "application_name", "nukez"),
    ],
)
def test_server_settings_reach_the_server(hosted, options, setting, value):
    assert ask(url_of(hosted, options), f"SHOW {setting}") == value


def test_other_spellings_of_one_url(hosted):
    assert ask(f"postgresql+asyncpg://tenant:{PASSWORD}@127.0.0.1:{hosted.port}/shop")
    named = f"host=127.0.0.1&port={hosted.port}&dbname=shop&user=tenant&password={quote(PASSWORD)}"
    assert ask(f"postgresql://?{named}", "SELECT current_database()") == "shop"
    url = f"postgresql://127.0.0.1:{hosted.port}/shop?user=nukez&application_name=me@home"
    assert ask(url, "SHOW application_name") == "me@home"


def test_keepalives_are_set_on_the_socket(hosted):
    def read(driver):
        sock = driver._transport.get_extra_info("socket")
        tcp = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT, socket.TCP_USER_TIMEOUT)
        values = [sock.getsockopt(socket.IPPROTO_TCP, option) for option in tcp]
        return [sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE), *values]

    options = "keepalives=1&keepalives_idle=30&keepalives_interval=7&keepalives_count=4&tcp_user_timeout=9000"
    assert ask(url_of(hosted, options), read) == [1, 30, 7, 4, 9000]
    assert ask(url_of(hosted, "keepalives=0"), read)[0] == 0


@pytest.mark.parametrize("mode", ["", "&sslmode=require", "&sslmode=verify-full"])
def test_the_systems_authorities_check_the_certificate_and_its_name(hosted, monkeypatch, mode):
    options = f"sslrootcert=system{mode}"
    with pytest.raises(StorageError, match="certificate verify failed"):
        ask(url_of(hosted, options))
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.ca))
    assert ask(url_of(hosted, options)) is True
    with pytest.raises(StorageError, match="mismatch"):
        ask(url_of(hosted, options, "127.0.0.2:{port}"))


def test_the_systems_authorities_go_with_a_client_certificate_and_a_version(hosted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.ca))
    options = f"sslrootcert=system&sslcert={hosted.client_pem}&ssl_max_protocol_version=TLSv1.2"
    url = f"postgresql://certified@127.0.0.1:{hosted.port}/shop?{options}"
    assert ask(url, ENCRYPTED.replace("SELECT ssl", "SELECT version")) == "TLSv1.2"


def test_tls_is_never_weaker_than_the_url_asks(hosted, postgres, monkeypatch):
    for options in ("ssl=true", "ssl=require", "ssl=true&sslmode=prefer", "sslrootcert=system"):
        with pytest.raises(StorageError, match="rejected SSL"):
            ask(url_of(postgres, options))
    with pytest.raises(StorageError, match="mismatch"):
        ask(url_of(hosted, "sslmode=verify-full&sslrootcert={ca}&ssl=true", "127.0.0.2:{port}"))
    assert "NOT checked" in describe_database(Settings(database_url=url_of(hosted, "sslrootcert={ca}")))
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(SetupError, match="channel_binding=require"):
        ask(url_of(hosted))


def test_several_hosts_are_tried_until_one_can_write(hosted, postgres):
    postgres.sql("postgres", "CREATE ROLE tenant LOGIN; CREATE DATABASE shop")
    postgres.sql("postgres", "ALTER DATABASE shop SET default_transaction_read_only = on")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = (1, silent.getsockname()[1], postgres.port, hosted.port)
        url = url_of(hosted, "connect_timeout=2", ",".join(f"127.0.0.1:{port}" for port in ports))
        assert ask(url, "SELECT inet_server_port()") == hosted.port
    assert describe_database(Settings(database_url=url)).endswith(f",127.0.0.1:{hosted.port}/shop")
    assert ask(url_of(hosted, "host=127.0.0.1,127.0.0.1&port=1,{port}", hosts=""))
    with pytest.raises(StorageError, match=r"127\.0\.0\.1:1: .*; 127\.0\.0\.1:2: "):
        ask(url_of(hosted, hosts="127.0.0.1:1,127.0.0.1:2"))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("sslmode=require&channel_binding=require", "can't do channel_binding=require"),
        ("gssencmode=require", "can't do gssencmode=require"),
        ("require_auth=scram-sha-256", "can't do require_auth"),
        ("pgbouncer=true", "pgbouncer is neither"),
        ("sslMode=verify-full", "sslMode is neither"),
        ("sslmode=verify", "sslmode must be one of"),
        ("ssl=true&sslmode=disable", "ssl=true contradicts"),
        ("sslmode=verify-ca&sslrootcert=absent.pem", "sslrootcert names absent.pem"),
        ("connect_timeout=soon", "connect_timeout must be"),
        ("keepalives_count=99999", "keepalives_count=99999"),
        ("port=1,2", "port must be"),
    ],
)
def test_an_option_that_cant_be_met_is_named(hosted, options, named):
    with pytest.raises(SetupError, match=named) as caught:
        ask(url_of(hosted, options))
    assert "secret" not in str(caught.value)
