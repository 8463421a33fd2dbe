import shutil
import subprocess
from pathlib import Path

import pytest

from nukez_session_guard.history import History
from nukez_session_guard.history.projects import load_aliases, project_name, resolve_alias, save_alias
from support.programs import need
from support.transcripts import Transcript


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([need("git"), "-C", folder, *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def worktree(tmp_path):
    """A subfolder of a worktree of the repository `checkout`."""
    git(tmp_path, "init", "checkout")
    git(tmp_path / "checkout", "commit", "--allow-empty", "-m", "First")
    git(tmp_path / "checkout", "worktree", "add", "../oslo")
    (tmp_path / "oslo/src").mkdir()
    return tmp_path / "oslo/src"


def test_a_declared_name_beats_the_remote_which_beats_the_common_directory(worktree):
    assert project_name(str(worktree)) == "checkout"
    git(worktree, "remote", "add", "fork", "https://user:secret@example.com/ada/other/")
    assert project_name(str(worktree)) == "other"
    git(worktree, "remote", "add", "origin", "git@example.com:shop.git")
    assert project_name(str(worktree)) == "shop"
    (worktree.parent / ".nukez.toml").write_bytes(b'\xef\xbb\xbf\r\nproject = "store"\r\n')
    assert project_name(str(worktree)) == "store"


def test_the_answer_outlives_the_worktree(worktree, tmp_path):
    history = History(tmp_path / "home")
    history.update(Transcript(worktree).work(1, 0).save(tmp_path))
    shutil.rmtree(worktree.parent)
    assert history.update(Transcript(worktree).work(1, 0).save(tmp_path)).snapshot.project_id == "checkout"
    assert history.project_for(worktree) == "checkout"


def test_a_repository_of_dotfiles_does_not_name_everything_in_the_home_folder():
    git(Path.home(), "init")
    assert project_name(str(Path.home() / "code/shop")) == "shop"


@pytest.mark.parametrize(
    "cwd",
    [
        "/Users/ada/code/shop/",
        "/Users/ada/code/shop/.claude/worktrees/fix/src",
        "/Users/ada/shop/.worktrees/fix",
        "/Users/ada/conductor/workspaces/shop/oslo",
        "/Users/ada/.cursor/worktrees/shop/fix",
        "/Users/ada/.codex/worktrees/1f3a/shop",
        "/Users/ada/code/shop.worktrees/fix",
        "/Users/ada/code/wt/shop/fix",
        "/Users/ada/code/shop/worktrees/fix",
        "D:\\code\\shop",
    ],
)
def test_worktree_layouts(cwd):
    assert project_name(cwd) == "shop"


def test_a_broken_declaration_is_reported_and_its_repair_renames_the_sessions(tmp_path):
    path = Transcript(tmp_path).work(1, 0).save(tmp_path)
    (tmp_path / ".nukez.toml").write_text("project = shop")
    scan = History(tmp_path / "home").update_all([path])
    assert scan.sessions[0].snapshot.project_id == tmp_path.name
    assert ".nukez.toml is not valid TOML" in scan.warnings[0]
    (tmp_path / ".nukez.toml").write_text('project = "shop"')
    assert History(tmp_path / "home").update(path).snapshot.project_id == "shop"


def test_aliases_chain_turn_round_and_can_be_removed(tmp_path):
    def names():
        return [resolve_alias(name, load_aliases(tmp_path)) for name in "abc"]

    save_alias(tmp_path, "a", "b")
    save_alias(tmp_path, "b", "c")
    assert names() == ["c", "c", "c"]
    save_alias(tmp_path, "c", "b")
    assert names() == ["b", "b", "b"]
    save_alias(tmp_path, "a", "a")
    assert names() == ["a", "b", "b"]
