import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from support.crowds import tls_arguments
from support.guides import Guide
from support.hosted import PASSWORD
from support.postgres import free_port
from support.programs import need


def test_the_guide(hosted, tmp_path):
    """Over HTTPS, with two workers, on a PostgreSQL that takes only TLS and is the second host in its URL."""
    need("curl")
    tls_arguments(tmp_path)
    authorities = tmp_path / "authorities.pem"
    authorities.write_bytes((tmp_path / "ca.pem").read_bytes() + hosted.ca.read_bytes())
    env = {"NO_PROXY": "127.0.0.1", "SSL_CERT_FILE": str(authorities), "CURL_CA_BUNDLE": str(authorities)}
    password = quote(PASSWORD, safe="")
    stand_ins = {
        "8443": free_port(),
        "/var/lib/nukez": tmp_path / "data",
        "nukez:password@db.example/nukez": f"tenant:{password}@127.0.0.1:1,127.0.0.1:{hosted.port}/shop",
        "nukez.example": "127.0.0.1",
        "--host 0.0.0.0": "--host 127.0.0.1 --chain-port 0",
    }
    with Guide("run-the-service", stand_ins) as guide:
        for name in ("NUKEZ_DATA_DIR", "NUKEZ_DATABASE_URL", "NUKEZ_PUBLIC_URL", "NUKEZ_ALLOWED_SIGNERS"):
            export = guide.take(f"export {name}=")
            env[name] = subprocess.check_output(["sh", "-c", f'{export}; printf %s "${name}"'], text=True)
        guide.run("nukez-agent migrate", env=env)

        serve = f"exec {Path(sys.executable).parent}/{guide.take('nukez-agent serve')}"
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(["sh", "-c", serve], cwd=tmp_path, env=os.environ | env, **output) as service:
            try:
                assert any("is serving at" in line for line in service.stdout)
                assert '"status":"ok"' in guide.run("curl", env=env).stdout
                assert "rcpt_" in guide.run("nukez attest", env=env).stdout
                guide.run("nukez-agent doctor", env=env)
                assert "Passed: 1 entry," in guide.run("nukez-agent audit", env=env).stdout
            finally:
                service.terminate()
            assert "secret" not in service.stdout.read()
        assert service.returncode == 0
