"""The scripts and style sheets: served one by one by the service, and joined into one file for a report."""

import json
import re
from dataclasses import asdict
from functools import cache
from pathlib import Path

from nukez_protocol.rates import RATES

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)


@cache
def assets() -> dict[str, str]:
    """The text of each file by its name. One is not on disk: the table of rates, as a module."""
    folder = Path(__file__).with_name("static")
    paths = (path for path in folder.iterdir() if path.suffix in (".js", ".css", ".svg"))
    rate_table = f"export const RATE_TABLE = {json.dumps([*map(asdict, RATES.values())])};\n"
    return {path.name: path.read_text(encoding="utf-8") for path in paths} | {"rate-table.js": rate_table}


def join_modules(entry: str) -> str:
    """A module after all that it imports, as one module. So no two may share a top-level name."""
    bodies: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in bodies:
            source = assets()[name]
            for imported in _IMPORT.findall(source):
                add(imported)
            bodies[name] = _IMPORT.sub("", source)

    add(entry)
    return "\n".join(bodies.values())
