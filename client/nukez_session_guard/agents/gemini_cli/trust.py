"""Whether Gemini CLI trusts a folder. In one that it doesn't, it runs no hooks, not even the user's own."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from nukez_analysis.json_values import as_mapping

from ..launching.settings import read_settings
from .comments import blank_comments
from .folders import gemini_folder


def is_trusted(folder: Path, *, asks: bool) -> bool:
    """`asks` is its setting `security.folderTrust.enabled`."""
    said = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    if said == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    if said == "true" or not asks:
        return True
    rules = _rules()
    for rule in sorted(rules, key=len, reverse=True):  # the longest that fits decides
        covered = Path(rule).parent if rules[rule] == "TRUST_PARENT" else Path(rule)
        if folder.resolve().is_relative_to(covered.resolve()):
            return rules[rule] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _rules() -> Mapping[str, object]:
    path = Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or gemini_folder() / "trustedFolders.json")
    return as_mapping(read_settings(path, lambda text: json.loads(blank_comments(text))))
