import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermesish.project_files import list_files


@pytest.fixture(params=["ripgrep", "python"])
def lister(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr("hermesish.project_files.shutil", mock.Mock(which=lambda name: None))
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def visible(folder):
    return [path for path in list_files(folder).paths if not path.endswith(".gitignore")]


@pytest.mark.parametrize("is_repository", [True, False])
def test_ignored_files_are_left_out(tmp_path, lister, is_repository):
    names = "a.py a.log keep.log build/x src/build src/b.tmp b.tmp .github/ci.yml 資料/秘.txt"
    make(tmp_path, dict.fromkeys(names.split(), "") | {"src/.gitignore": "*.tmp"})
    make(tmp_path, {".gitignore": "*.log\r\n!keep.log\r\nbuild/\r\n[\r\n秘*\r\n"})
    make(tmp_path, {".git/HEAD": ""} if is_repository else {})
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert visible(tmp_path) == [".github/ci.yml", "a.py", "b.tmp", "keep.log", "src/build"]


def test_a_subfolder_follows_its_repository_and_nothing_above(tmp_path, lister):
    make(tmp_path, {".gitignore": "*", "plain/a": ""})
    make(tmp_path / "repo", {".git/info/exclude": "mine", ".gitignore": "/src/gen\nvendor/\n*.o"})
    names = "src/a src/a.o src/mine src/gen/b vendor/lib/c.o inner/.git/HEAD inner/d.o"
    make(tmp_path / "repo", dict.fromkeys(names.split(), ""))
    assert visible(tmp_path / "plain") == ["a"]
    assert visible(tmp_path / "repo") == ["inner/d.o", "src/a"]
    assert visible(tmp_path / "repo/src") == ["a"]
    assert visible(tmp_path / "repo/vendor") == ["lib/c.o"]


def test_a_listing_says_when_it_was_cut(tmp_path, lister):
    make(tmp_path, dict.fromkeys("abc", ""))
    assert list_files(tmp_path, 3) == (["a", "b", "c"], True)
    cut = list_files(tmp_path, 2)
    assert (len(cut.paths), cut.is_complete) == (2, False)
    assert list_files(tmp_path / "missing") == ([], True)


TREE = [f"{a}{b}{name}" for a in ("", "a/", "b/") for b in ("", "a/") for name in ("x.o", "y")]
PATTERN = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "", "!"]),
    st.sampled_from(["", "", "/", "a/", "**/", "*/"]),
    st.sampled_from(["a", "b", "*", "*.o", "y", "?", "[ab]"]),
    st.sampled_from(["", "", "/", "/**", "/*"]),
)
IGNORE_FILE = st.lists(PATTERN, max_size=3).map("\n".join)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(IGNORE_FILE, IGNORE_FILE)
def test_the_list_is_gits_own_with_and_without_ripgrep(top, nested):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        make(root, dict.fromkeys(TREE, "") | {".gitignore": top, "a/.gitignore": nested})
        make(root / ".git", {"HEAD": "ref: refs/heads/main", "objects/x": "", "refs/x": ""})
        for folder in (root, root / "a"):
            command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
            expected = sorted(subprocess.check_output(command, cwd=folder, text=True).split())
            with mock.patch("shutil.which", return_value=None):
                walked = list_files(folder).paths
            assert walked == list_files(folder).paths
            assert walked == expected or (folder != root and not expected)
