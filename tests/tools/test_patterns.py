import subprocess
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish.permissions.patterns import Call, ToolPattern, escape_wildcards


def forbids(rule, tool, subject):
    return ToolPattern.parse(rule).forbids(Call(tool, subject, Path.cwd()))


def allows(rule, tool, subject):
    return ToolPattern.parse(rule).allows(Call(tool, subject, Path.cwd()))


def doubt(rule, command):
    return ToolPattern.parse(rule).doubt(Call("shell", command, Path.cwd()))


@pytest.mark.parametrize(
    "rule",
    [
        "read_file(PROJECT/diary/*)",
        "read_file(~/project/diary/*)",
        "read_file(~/shortcut/diary/*)",
        "read_file($HOME/project/diary)",
        "read_file(./diary/*)",
        "read_file(../project/diary/*)",
        "read_file(diary/)",
        "read_file(diary)",
        "read_file(/diary/)",
        "read_file(diary/**)",
        "read_file(**/diary/**)",
        "read_file(*/diary/*)",
        "read_file(diary\\*)",
        "read_file(Diary/*)",
        "read_file( 'diary/*' )",
        "read_file(diary／＊)",
        "read_file(diary/**/*.{md,txt})",
        "read_file(di?ry/20[0-9][0-9]/*)",
        "Read(diary/*)",
        "Read_File(diary/*)",
    ],
)
def test_a_path_is_forbidden_however_the_rule_spells_it(rule, tmp_path):
    (tmp_path / "shortcut").symlink_to(Path.cwd())
    rule = rule.replace("PROJECT", str(Path.cwd()))
    for path in ("diary/2026/may.txt", "~/project/x/../diary/2026/may.txt"):
        assert forbids(rule, "read_file", path)
    for path in ("diary-ideas.txt", "notes/may.txt", "."):
        assert not forbids(rule, "read_file", path)
    assert not forbids(rule, "write_file", "diary/2026/may.txt")


def test_links_decomposed_names_and_the_project_root(tmp_path, monkeypatch):
    (tmp_path / "vault").mkdir()
    Path("diary").symlink_to(tmp_path / "vault")
    assert forbids("read_file(diary/*)", "read_file", str(tmp_path / "vault" / "a"))
    assert not allows("edit_file(diary/*)", "edit_file", str(tmp_path / "vault" / "a"))
    assert forbids("read_file(ガイド/)", "read_file", unicodedata.normalize("NFD", "ガイド/a"))
    assert not forbids("read_file(*project*)", "read_file", "a.txt")
    for name in (".git", "src"):
        Path(name).mkdir()
    monkeypatch.chdir("src")
    assert forbids("read_file(keys/*)", "read_file", "../keys/a")


def test_an_allow_rule_covers_no_more_than_it_says():
    for rule in ("src/*", "./src/*", "src/", "~/project/src/*", "*.py"):
        assert allows(f"edit_file({rule})", "edit_file", "src/a.py")
        assert not allows(f"edit_file({rule})", "edit_file", "src/../a.txt")
    for rule in ("edit_file(src)", "edit_file(SRC/*)", "edit_file(src/?.py)", "Edit(src/*)"):
        assert not allows(rule, "edit_file", "src/a.py")
    assert not allows("shell(ls *)", "shell", "PATH=. ls x")
    rule = "fetch_url(https://*.example.com/*)"
    assert allows(rule, "fetch_url", "https://docs.example.com/a")
    assert not allows(rule, "fetch_url", "https://other.example/.example.com/a")


RUNS_RM = [
    "for f in a; do rm $f; done",
    "if true; then rm a; fi",
    "while true; do rm a; break; done",
    "case x in x) rm a;; esac",
    "{ rm a; }",
    "! { rm a; }",
    "time { rm a; }",
    "(rm a) & wait",
    "f() { rm a; }; f",
    "LC_ALL=C rm a",
    "env -u X A=1 rm a",
    "echo a | xargs rm",
    "echo a | xargs -n 1 -I{} rm {}",
    "echo a | xargs --max-args 1 rm",
    "timeout -s KILL 5 nice -n 2 nohup rm a",
    "command rm a",
    "find . -name a -exec rm {} +",
    "find . -name a -exec sh -c 'rm $1' _ {} \\;",
    "/bin/rm a",
    "true\n\\rm a",
    "'r'\"m\" a",
    "$'\\x72m' a",
    "r\\\nm a",
    "rm\t\\\n  a",
    ">log rm a",
    "true && rm 2>log a",
    "bash -euo pipefail -c 'true; rm a'",
    "eval 'rm a'",
    "trap 'rm a' EXIT",
    "true && bash <<'END'\nrm a\nEND",
    "sh <<< 'rm a'",
    'export X="$(rm a)"',
    "cat <(rm a)",
    "echo `echo \\`rm a\\``",
    "echo ${x:-`rm a`}",
    "cat <<END\n`rm a`\nEND",
    "cat <<-END\n\t$(rm a)\n\tEND",
    "cat <<-END\n\t$(rm a)\n\t今日 $(date)\n\tEND",
    "echo 削除 # it's fine\nrm a",
]
SPARES = [
    "echo rm a",
    "echo 'first; rm a'",
    'echo "\\`rm a\\` (rm a)"',
    "# rm a\nls",
    "cat <<'END'\nrm a\n$(rm a)\nEND",
    "cat <<END\nrm a $(date)\nEND",
    "echo a | xargs -r grep rm",
    "timeout 5 echo rm a",
    "cat <<-END\n\t$(date) rm a\n\tEND",
    "command -v rm",
    "rmdir a",
    'for f in *; do [ -f "$f" ] && wc -l "$f"; done',
    '"$HOME/bin/tool" a',
    "bash --version",
    "echo {\U000e0100,葛} _U000072m a",
    "cat <<終\nrm a\n終",
]


@pytest.mark.parametrize("command", RUNS_RM + SPARES)
def test_a_command_is_forbidden_exactly_when_bash_would_run_it(command):
    Path("a").touch()
    subprocess.run(["bash", "-c", command], capture_output=True, stdin=subprocess.DEVNULL)
    is_removed = not Path("a").exists()
    assert is_removed == (command in RUNS_RM)
    for rule in ("shell(rm *)", "shell(rm)", "Bash(rm:*)", "shell(rm　＊)"):
        assert forbids(rule, "shell", command) == is_removed
    assert is_removed or not doubt("shell(rm *)", command)


@pytest.mark.parametrize(
    ("pattern", "command", "is_forbidden"),
    [
        ("git push*", "git -C app -c a=b push origin", True),
        ("git push*", "git commit -m push", False),
        ("git push*", "git stash push", False),
        ("pip install*", "python3 -m pip install x", True),
        ("pip install*", "sudo -u me .venv/bin/pip -q install x", True),
        ("pip install*", "uv pip install x", False),
        ("sudo *", "ls | xargs sudo ls", True),
        ("curl * | sh", "cd x && curl example.com | sh", True),
        ("./deploy.sh*", "bash ~/project/deploy.sh now", True),
        ("./scripts/*", "ls scripts", False),
        ("* > notes.txt", "true; echo > notes.txt; true", True),
    ],
)
def test_other_patterns(pattern, command, is_forbidden):
    assert forbids(f"shell({pattern})", "shell", command) == is_forbidden


@pytest.mark.parametrize(
    "command",
    [
        "X=rm; $X a",
        "$(which rm) a",
        "/bin/r? a",
        "{rm,a}",
        "echo 'rm a' | sh",
        'eval "$X"',
        "source <(echo rm a)",
        "echo 'unclosed",
        pytest.param("env " * 5000 + "ls", id="nested"),
        pytest.param("sudo --a " * 40 + "ls", id="ambiguous"),
        pytest.param("a" * 1_000_001, id="long"),
    ],
)
def test_what_cannot_be_read_is_said_to_be_unchecked(command):
    assert "cannot be checked" in doubt("shell(rm *)", command)
    assert not doubt("fetch_url(*)", command)


def test_a_command_that_names_a_forbidden_file_is_in_doubt():
    Path("diary").mkdir()
    Path("diary/may.txt").touch()
    for command in ("cat diary/may.txt", "wc < d*/may.txt", "cd diary && cat may.txt"):
        assert "diary/may.txt" in doubt("read_file(diary/*.txt)", command)
    assert not doubt("read_file(*.env)", "echo prod.env")
    assert doubt("write_file(diary/*)", "echo hi > diary/new.txt")
    assert not doubt("write_file(diary/*)", "cat diary/may.txt 2>&1")


@pytest.mark.parametrize(
    "pattern",
    ["https://example.com/*", "example.com", "domain:example.com", "https://Example.com/"],
)
def test_a_site_is_forbidden_however_it_is_spelt(pattern):
    for url in ("http://example.com/a", "https://me@example.com.:443/", "https://example.com:81/a"):
        assert forbids(f"fetch_url({pattern})", "fetch_url", url)
    assert not forbids(f"fetch_url({pattern})", "fetch_url", "https://example.community/")


def test_a_japanese_address_and_claude_codes_names_for_mcp_tools():
    assert forbids(
        "fetch_url(例え.example/秘/*)", "fetch_url", "https://xn--r8jz45g.example/%E7%A7%98/a"
    )
    assert forbids("mcp__wiki__delete_page", "mcp_wiki_delete_page", "{}")
    assert forbids("mcp__wiki", "mcp_wiki_delete_page", "{}")


@given(st.text("ab*\\/.~$`'\"(){}[]<>|;&,?-=\n \0あ", max_size=25), st.text(max_size=8))
def test_any_text_can_be_checked_and_a_rule_made_from_a_call_covers_it(signs, other):
    for tool in ("shell", "read_file", "fetch_url"):
        rule = f"{tool}({escape_wildcards(signs)})"
        assert allows(rule, tool, signs)
        assert forbids(rule, tool, signs)
        forbids(rule, tool, other + signs)
        doubt(rule, f"{signs} {other}")
