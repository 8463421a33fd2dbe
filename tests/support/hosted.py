"""A PostgreSQL as providers run it: it takes only TLS, and asks for a password."""

import shutil

import pytest
import trustme

from .postgres import Postgres
from .waiting import wait_for

PASSWORD = "secret/?#:+"
ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


@pytest.fixture(scope="session")
def hosted():
    """Its certificate is for 127.0.0.1, and it also listens on 127.0.0.2."""
    with Postgres("listen_addresses=127.0.0.1,127.0.0.2") as server:
        data, authority = server.folder / "data", trustme.CA()
        server.ca = data / "ca.pem"
        authority.cert_pem.write_to_path(server.ca)
        server.client_pem = data / "client.pem"
        client = authority.issue_cert("client", common_name="certified")
        client.private_key_and_cert_chain_pem.write_to_path(server.client_pem)
        pem = data / "server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        pem.chmod(0o600)
        shutil.chown(pem, data.stat().st_uid)
        (data / "pg_hba.conf").write_text(
            "host all nukez 127.0.0.0/8 trust\n"
            "hostssl all tenant 127.0.0.0/8 scram-sha-256\n"
            "hostssl all certified 127.0.0.0/8 cert\n"
        )
        server.sql(
            "postgres",
            f"""CREATE ROLE tenant LOGIN PASSWORD '{PASSWORD}'; CREATE ROLE certified LOGIN;
            CREATE DATABASE shop OWNER tenant;
            ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_ca_file = 'ca.pem';
            ALTER SYSTEM SET ssl_cert_file = 'server.pem'; ALTER SYSTEM SET ssl_key_file = 'server.pem';
            SELECT pg_reload_conf();""",
        )
        wait_for(lambda: server.sql("postgres", ENCRYPTED) == "t", "TLS")
        yield server
