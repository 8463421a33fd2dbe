"""Reference data that lives beside the checkout and is no part of the project."""

import tarfile

from filelock import FileLock

from .programs import ROOT, missing


def reference(relative):
    path = ROOT.parent / "shared" / relative
    return path if path.exists() else missing(f"../shared/{relative}")


def unpack_transcripts(tmp_path_factory, name="transcripts"):
    """The real transcripts, unpacked once for the whole run. Read them only. `agents` has other agents'."""
    archive = reference(f"transcripts/{name}.tar.xz")
    base = tmp_path_factory.getbasetemp()
    base = base.parent if base.name.startswith("popen-") else base  # shared by xdist's workers
    folder = base / name
    with FileLock(base / "transcripts.lock"):
        if not folder.exists():
            with tarfile.open(archive) as tar:
                tar.extractall(base / "unpacking", filter="data")
            (base / "unpacking").rename(folder)
    return folder
