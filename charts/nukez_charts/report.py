"""The offline report: data, scripts and styles in one file that loads nothing."""

import base64
import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Any

from .assets import assets, join_modules
from .excerpt import Names, comparison_excerpt, snapshot_excerpt

Documents = Iterable[Mapping[str, Any]]

_STYLES = ("theme.css", "timeline.css", "explorer.css", "comparisons.css")


def render_report(snapshots: Documents, *, anonymize: bool = False, comparisons: Documents = ()) -> str:
    """An HTML page that charts these sessions, each given as its snapshot. Save it as UTF-8.

    With `anonymize`, numbers stand for projects, sessions and any model that is not a public one.
    Each of `comparisons` is an answer as `nukez compare --json` prints it.
    """
    return render_named(snapshots, comparisons, Names(anonymize))


def render_named(snapshots: Documents, comparisons: Documents, names: Names) -> str:
    """As `render_report`. Afterwards `names` can say what each number stands for."""
    data = {
        "anonymized": names.anonymize,
        "snapshots": [snapshot_excerpt(snapshot, names) for snapshot in snapshots],
        "comparisons": [comparison_excerpt(comparison, names) for comparison in comparisons],
    }
    script = join_modules("report.js")
    style = "".join(assets()[name] for name in _STYLES)
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
        logo=assets()["logo.svg"],
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no name can end the element
    )


def _policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(sha256(text.encode()).digest()).decode()
