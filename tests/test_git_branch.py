import subprocess

import pytest

from hermesish.git_branch import current_branch


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True)
    return done.stdout.decode().strip()


@pytest.fixture
def repository(tmp_path):
    git(tmp_path / "project", "init", "-b", "修正/login")
    git(tmp_path / "project", "commit", "--allow-empty", "-m", "First")
    return tmp_path / "project"


def test_a_folder_outside_a_repository_has_no_branch(tmp_path):
    assert current_branch(tmp_path / "project") == ""


def test_the_branch_is_found_from_a_subfolder(repository):
    (repository / "src").mkdir()
    assert current_branch(repository / "src") == "修正/login"


def test_a_worktree_has_its_own_branch(repository, tmp_path):
    git(repository, "worktree", "add", "-b", "other", tmp_path / "other")
    assert current_branch(tmp_path / "other") == "other"


def test_a_detached_head_is_named_by_its_commit(repository):
    git(repository, "checkout", "--detach")
    assert current_branch(repository) == f"detached at {git(repository, 'rev-parse', 'HEAD')[:7]}"


def test_a_rebase_names_the_branch_that_it_rewrites(repository):
    git(repository, "rebase", "--root", "--exec", "false")
    assert current_branch(repository) == "修正/login (rebasing)"


@pytest.mark.parametrize(
    "head", [b"", b"\xff\0", b"ref: refs/heads/.invalid", b"ref: refs/heads/\x1b"]
)
def test_a_head_that_names_no_branch_gives_none(repository, head):
    (repository / ".git" / "HEAD").write_bytes(head)
    assert current_branch(repository) == ""
