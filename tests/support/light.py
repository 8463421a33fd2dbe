"""`nukez-client`, installed as a user would, in an environment that holds nothing else."""

import os
import subprocess
import sys

import pytest

from .programs import ROOT

downloads = pytest.mark.skipif(not os.environ.get("CI"), reason="downloads packages: set CI=true to run it")


class LightClient:
    def __init__(self, folder):
        self.bin = folder / "bin"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        [self.packages] = folder.glob("lib/*/site-packages")

    def install(self, *arguments):
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            self.bin / "python",
            "install",
            "--quiet",
            "--compile",
        ]
        locked = ["--constraint", ROOT / "requirements/runtime.txt"]
        result = subprocess.run([*pip, *locked, *arguments], capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stdout + result.stderr

    def run(self, program, *arguments, status=0, input=""):
        command = [self.bin / program, *map(str, arguments)]
        result = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=120)
        assert result.returncode == status, result.stdout + result.stderr
        return result
