"""Where the client keeps its state."""

import os
import sys


def home_folder() -> str:
    if folder := os.environ.get("NUKEZ_HOME"):
        return os.path.abspath(os.path.expanduser(folder))
    return os.path.join(_user_data_folder(), "nukez")


def _user_data_folder() -> str:
    # The same answer as platformdirs, whose import alone would use up the hook's time.
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    if os.path.isabs(folder := os.environ.get("XDG_DATA_HOME", "")):
        return folder
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.path.abspath(os.path.expanduser(usual))
