"""What an edit of a page does to memories, and how it is undone."""

import re
import shutil

import pytest
from msgspec.structs import replace

from hermesish.llm.types import Notice
from hermesish.memory.topics import writer
from tests.support import json_lines, run
from tests.support.pages import (
    append,
    change,
    cut,
    edits,
    line_with,
    page,
    pages,
    saved_long_ago,
    shown,
    texts,
)

ALL = ["Hates coriander", "Likes green tea", "Prefers window seats"]


def memory_with(workspace, words):
    (memory,) = (memory for memory in workspace.memories() if words in memory.text)
    return memory


def undo_last(workspace):
    workspace.file_history.undo(id := edits(workspace)[-1].id)
    workspace.catch_up()
    return id


def test_each_memory_is_filed_by_its_person_project_or_subject(workspace):
    tea = workspace.remember("Kenta drinks oolong", entities=["Kenta"])
    workspace.remember("田中さんは猫が好き")
    workspace.remember("The demo flopped", namespace="/projects/lantern")
    workspace.remember("my knee hurts", scenes=["health"])
    workspace.remember("the gate is blue")
    workspace.remember("We planned a trip", namespace="/summaries/abc")
    assert pages(workspace) == [
        *("Kenta.md", "facts.md", "health.md", "projects/lantern.md", "summaries/2026-03.md"),
        "田中.md",
    ]
    assert re.fullmatch(
        r"# Kenta\n<!-- hermesish revision \w{12} -->\n\n"
        rf"- Kenta drinks oolong <!-- 2026-03-14, by the user, id {tea.id} -->\n",
        page(workspace, "Kenta").read_text(),
    )


def test_a_line_is_found_once_as_its_memory(workspace, likes):
    assert [hit.kind for hit in workspace.search("coriander")] == ["memory"]


def test_rewording_corrects_the_memory_and_keeps_its_history_and_pin(workspace, likes):
    workspace.long_term.pin(memory_with(workspace, "tea").id)
    change(likes, "green tea", "black coffee")
    memory = memory_with(workspace, "coffee")
    assert [text for _, text in memory.history] == ["Likes green tea"]
    assert (memory.namespace, memory.pinned) == ("/preferences", True)
    assert memory.id in line_with(likes, "coffee")
    (edit,) = edits(workspace)
    assert workspace.file_history.diff_of(edit) == "-Likes green tea\n+Likes black coffee"

    id = undo_last(workspace)
    assert texts(workspace) == ALL and shown(likes)[0] == "Likes green tea"
    workspace.file_history.accept(id)
    workspace.catch_up()
    assert shown(likes)[0] == "Likes black coffee"


def test_undoing_the_first_of_two_rewordings_leaves_one_memory(workspace, likes):
    change(likes, "green", "black")
    (first,) = edits(workspace)
    change(likes, "black", "white")
    workspace.catch_up()
    workspace.file_history.undo(first.id)
    assert texts(workspace) == ["Hates coriander", "Likes white tea", "Prefers window seats"]


def test_a_line_typed_again_without_its_marker_is_the_same_memory(workspace, likes):
    change(likes, line_with(likes, "tea"), "- Likes strong green tea\n")
    assert [text for _, text in memory_with(workspace, "tea").history] == ["Likes green tea"]


def test_deleting_retires_the_memory_its_past_and_its_pin(workspace, likes, warnings):
    workspace.long_term.correct(memory_with(workspace, "tea").id, "Likes black tea", None)
    workspace.long_term.pin(memory_with(workspace, "tea").id)
    cut(likes, "tea")
    assert texts(workspace) == ["Hates coriander", "Prefers window seats"]
    assert (workspace.search("tea"), workspace.pins(), warnings) == ([], {}, [])
    undo_last(workspace)
    assert "Likes black tea" in shown(likes)
    assert list(workspace.pins().values()) == ["Likes black tea"]


def test_the_message_behind_a_retired_memory_is_searched_but_not_recalled(workspace, store):
    said = store("My accountant is called Wolfgang Zimmerli", "Noted.").events[-2]
    draft = workspace.long_term.draft("The accountant is Wolfgang Zimmerli", entities=["Zimmerli"])
    workspace.long_term.save([replace(draft, source=said.id)])
    question = "Who is my accountant, Zimmerli?"
    assert workspace.recall(question)
    cut(page(workspace, "Zimmerli"), "accountant")
    assert workspace.recall(question) == []
    assert [hit.id for hit in workspace.search("Zimmerli", role="user")] == [said.id]


def test_added_lines_are_remembered_and_prose_is_left_alone(workspace, likes):
    typed = (
        "\n## Travel\n\nA few words of mine.\n\n* Flies economy\n・電車が好き\n1. Packs light\n\n"
        "```\n- not this\n```\n%%\n- nor this\n%%\n\n---\n"
    )
    append(likes, typed)
    assert texts(workspace, "/preferences") == sorted(
        [*ALL, "Flies economy", "電車が好き", "Packs light"]
    )
    assert re.sub(" <!--.*-->", "", likes.read_text()).endswith(typed)
    undo_last(workspace)
    assert texts(workspace) == ALL and "economy" not in likes.read_text()
    assert "A few words of mine." in likes.read_text()


def test_a_new_page_gives_its_lines_a_project_or_a_subject(workspace):
    append(page(workspace, "projects/Lantern"), "- Deploys on Fridays\n")
    append(page(workspace, "people/Kenta"), "---\ntags:\n  - friend\n---\n- Collects vinyl records")
    assert texts(workspace, "/projects/lantern") == ["Deploys on Fridays"]
    assert texts(workspace, "/facts") == ["Collects vinyl records"]
    assert page(workspace, "people/Kenta").read_text().startswith("---\ntags:\n  - friend\n---\n")
    _, (line,) = workspace.recall_for_prompt(
        "Which vinyl records would Kenta like?", window=8000, excluded_ids=frozenset()
    )
    assert line.line.endswith("a memory about Kenta: Collects vinyl records")
    workspace.remember("Kenta has a ladder", entities=["Kenta"])
    assert pages(workspace) == ["people/Kenta.md", "projects/Lantern.md"]


def test_moving_refiles_the_same_memory(workspace, likes):
    before, project = memory_with(workspace, "tea"), page(workspace, "projects/lantern")
    append(project, "# Lantern\n\nMy notes.\n\n" + cut(likes, "tea"))
    after = memory_with(workspace, "tea")
    assert (after.id, after.namespace) == (before.id, "/projects/lantern")
    id = undo_last(workspace)
    assert memory_with(workspace, "tea") == before
    assert sorted(shown(likes)) == ALL and shown(project) == []
    workspace.file_history.accept(id)
    workspace.catch_up()
    assert shown(project) == ["Likes green tea"] and "tea" not in likes.read_text()


def test_each_project_has_a_page_which_decides_where_its_lines_hold(workspace, likes, tmp_path):
    def projects():
        return {(memory.text, memory.project) for memory in workspace.memories() if memory.project}

    home, work = (tmp_path.resolve() / name / "api" for name in ("home", "work"))
    for folder in (home, work):
        folder.mkdir(parents=True)
        workspace.remember("This project uses uv", folder=folder)
    first, second = page(workspace, "projects/api"), page(workspace, "projects/api (work)")
    assert shown(first) == shown(second) == ["This project uses uv"]
    append(first, "- This project has no tests\n")
    assert ("This project has no tests", str(home)) in projects()
    append(second, cut(first, "no tests"))
    append(likes, cut(first, "uv"))
    assert projects() == {(f"This project {end}", str(work)) for end in ("uses uv", "has no tests")}


def test_a_move_with_a_turn_between_the_cut_and_the_paste(workspace, likes):
    before, line = memory_with(workspace, "tea"), cut(likes, "tea")
    workspace.catch_up()
    append(page(workspace, "projects/lantern"), line)
    after = memory_with(workspace, "tea")
    assert (after.id, after.namespace) == (before.id, "/projects/lantern")


def test_a_line_that_is_moved_and_reworded_at_once(workspace, likes):
    append(page(workspace, "projects/lantern"), cut(likes, "tea").replace("green", "mint"))
    memory = memory_with(workspace, "tea")
    assert (memory.text, memory.namespace) == ("Likes mint tea", "/projects/lantern")
    undo_last(workspace)
    assert texts(workspace, "/preferences") == sorted(shown(likes)) == ALL


def test_a_copied_line_that_is_then_reworded_is_a_new_memory(workspace, likes):
    line = line_with(likes, "tea")
    change(likes, line, line.replace("green tea", "plum wine") + line)
    append(page(workspace, "drinks"), line.replace("green tea", "cider"))
    assert texts(workspace) == sorted([*ALL, "Likes plum wine", "Likes cider"])


def test_a_memory_on_two_pages_stays_until_its_last_line_goes(workspace, likes):
    append(drinks := page(workspace, "drinks"), line_with(likes, "tea"))
    assert texts(workspace) == ALL
    change(drinks, "green", "mint")
    workspace.catch_up()
    assert shown(likes)[0] == "Likes mint tea"
    cut(likes, "tea")
    assert texts(workspace, "/facts") == ["Likes mint tea"]
    cut(drinks, "tea")
    assert len(texts(workspace)) == 2


def test_a_renamed_page_keeps_its_memories_and_gets_the_new_ones(workspace, likes):
    (likes.parent / "me").mkdir()
    renamed = likes.rename(page(workspace, "me/好み"))
    workspace.remember("Sleeps late", namespace="/preferences")
    assert texts(workspace, "/preferences") == sorted(shown(renamed)) == [*ALL, "Sleeps late"]
    assert pages(workspace) == ["me/好み.md"] and edits(workspace) == []


def test_a_duplicated_page_is_a_template_and_changes_no_original(workspace, likes):
    copy = page(workspace, "preferences 1")
    shutil.copy(likes, copy)
    cut(copy, "coriander")
    change(copy, "green tea", "cider")
    assert texts(workspace) == sorted([*ALL, "Likes cider"])


def test_a_deleted_page_is_reported_with_the_way_back(workspace, likes, warnings):
    likes.unlink()
    assert texts(workspace) == [] and pages(workspace) == []
    (warning,) = warnings
    assert warning.startswith("Retired 3 memories that were deleted from topics/preferences.md.")
    run(*re.search(r"hermesish (history undo \w+)", warning)[1].split())
    assert sorted(shown(likes)) == texts(workspace, "/preferences") == ALL


def test_a_page_that_comes_back_from_the_trash_brings_its_memories(workspace, likes):
    (likes.parent / ".trash").mkdir()
    trashed = likes.rename(likes.parent / ".trash" / likes.name)
    assert texts(workspace) == []
    trashed.rename(likes)
    assert texts(workspace, "/preferences") == ALL


def test_pages_that_are_deleted_together_come_back_together(workspace, likes, warnings):
    for name in "abc":
        workspace.remember(f"About {name}", namespace=f"/projects/{name}")
    shutil.rmtree(likes.parent / "projects")
    assert texts(workspace) == ALL and len(warnings) == 1
    undo_last(workspace)
    assert len(pages(workspace)) == 4


def test_many_small_deletions_at_once_are_reported(workspace, warnings):
    for name in "abcde":
        for text in ("stays", "goes"):
            workspace.remember(f"{name} {text}", namespace=f"/projects/{name}")
    for name in "abcde":
        cut(page(workspace, f"projects/{name}"), "goes")
    assert len(texts(workspace)) == 5 and len(warnings) == 1
    undo_last(workspace)
    assert len(texts(workspace)) == 10


async def test_the_chat_repeats_a_warning_that_went_to_another_process(
    workspace, likes, agent, warnings
):
    likes.unlink()
    run("memory", "list")
    agent.interactive = True
    agent.start_background_work()
    assert any(warning.startswith("Retired 3 memories") for warning in warnings)


def test_a_missing_folder_is_written_again(workspace, likes, warnings):
    shutil.rmtree(likes.parent)
    assert texts(workspace) == sorted(shown(likes)) == ALL
    assert "was missing, so it is written again" in warnings[0]


@pytest.mark.parametrize("content", [b"", b"\r\n", b"\0" * 300])
def test_an_emptied_page_wipes_nothing(workspace, likes, warnings, content):
    likes.write_bytes(content)
    saved_long_ago(likes)
    assert texts(workspace) == sorted(shown(likes)) == ALL
    assert "was empty" in warnings[0]


def test_a_page_that_is_being_saved_is_not_written(workspace, likes, clock):
    saved = likes.read_text().replace("green", "mint")
    with likes.open("w") as editor:
        workspace.remember("Sleeps late", namespace="/preferences")
        editor.write(saved)
    assert {"Likes mint tea", "Sleeps late"} <= set(texts(workspace))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:60] + b"\xff\x81\xfe" + data[200:], "is not valid text"),
        (
            lambda data: b"<<<<<<< HEAD\n" + data[:90] + b"\n=======\n>>>>>>> b\n",
            "conflict markers",
        ),
        (lambda data: b"x" * 20_000_001, "over the limit"),
        (lambda data: data + b"- One more\n" * 10_100, "10,000 new lines"),
    ],
)
def test_an_unreadable_page_is_named_and_left_alone(workspace, likes, warnings, damage, cause):
    whole = likes.read_bytes()
    likes.write_bytes(damaged := damage(whole))
    workspace.remember("Sleeps late", namespace="/preferences")
    assert texts(workspace) == [*ALL, "Sleeps late"] and likes.read_bytes() == damaged
    assert str(likes) in warnings[0] and cause in warnings[0]
    likes.write_bytes(whole)
    assert texts(workspace) == sorted(shown(likes)) == [*ALL, "Sleeps late"]


def test_a_line_over_the_limit_is_named_and_left_alone(workspace, likes, warnings):
    change(likes, "green", long := "very " * 2001)
    assert texts(workspace) == ALL and long in likes.read_text()
    assert "preferences.md, line 4, is left as it is" in warnings[0]


def test_a_read_only_page_is_read_once_and_not_written(workspace, likes, warnings):
    append(likes, "- Sleeps late\n")
    likes.chmod(0o444)
    before = likes.read_bytes()
    assert texts(workspace) == texts(workspace) == [*ALL, "Sleeps late"]
    assert likes.read_bytes() == before and len(edits(workspace)) == 1
    assert "read-only" in warnings[0]


def test_an_old_buffer_loses_neither_its_edits_nor_what_was_written_since(workspace, likes):
    buffer = likes.read_text()
    workspace.remember("Sleeps late", namespace="/preferences")
    workspace.long_term.correct(memory_with(workspace, "seats").id, "Prefers aisle seats", None)
    workspace.catch_up()
    likes.write_text(buffer.replace("green", "mint"))
    cut(likes, "coriander")
    expected = ["Likes mint tea", "Prefers aisle seats", "Sleeps late"]
    assert texts(workspace) == sorted(shown(likes)) == expected


def test_a_buffer_that_is_never_reloaded_decides_at_every_save(workspace, likes):
    original = likes.read_text()
    without_tea = original.replace(line_with(likes, "tea"), "")
    for buffer in (
        original.replace("green", "mint") + "- Sleeps lat\n",
        original.replace("green", "mint") + "- Sleeps late\n",
        original.replace("green", "white") + "- Sleeps late\n",
        original,
        without_tea,
        original,
    ):
        likes.write_text(buffer)
        wanted = sorted(re.findall(r"(?m)^- (.*?)(?: <!--.*)?$", buffer))
        assert texts(workspace) == sorted(shown(likes)) == wanted


def test_a_save_during_our_write_wins(workspace, likes, monkeypatch):
    replace_file = writer.replace_file

    def saved_meanwhile(*arguments, **options):
        monkeypatch.setattr(writer, "replace_file", replace_file)
        change(likes, "green", "mint")
        return replace_file(*arguments, **options)

    monkeypatch.setattr(writer, "replace_file", saved_meanwhile)
    workspace.remember("Sleeps late", namespace="/preferences")
    assert {"Likes mint tea", "Sleeps late"} <= set(shown(likes)) & set(texts(workspace))


def test_an_extraction_that_began_before_an_edit_does_not_replace_it(workspace, likes):
    old = memory_with(workspace, "tea")
    late = workspace.long_term.draft("Likes any tea", namespace="/preferences", by="extractor")
    change(likes, "green", "mint")
    workspace.catch_up()
    workspace.long_term.save([replace(late, supersedes=(old.id,))])
    assert "Likes mint tea" in texts(workspace) and "Likes mint tea" in shown(likes)


def test_a_late_extraction_does_not_bring_back_what_was_deleted_or_reworded(workspace, likes):
    def extracted(text, source="message"):
        draft = workspace.long_term.draft(text, namespace="/preferences", by="extractor")
        return replace(draft, source=source)

    workspace.long_term.pin_text("the gate is blue", source="asked")
    late = [extracted("Likes green tea"), extracted("Hates coriander.")]
    late.append(extracted("The user has a blue gate", "asked"))
    workspace.catch_up()
    change(likes, "green", "mint")
    cut(likes, "coriander")
    cut(page(workspace, "facts"), "gate")
    workspace.catch_up()
    workspace.long_term.save(late)
    assert texts(workspace) == ["Likes mint tea", "Prefers window seats"]
    workspace.long_term.save([extracted("Hates coriander", "said again")])
    assert "Hates coriander" in texts(workspace)


def test_memories_that_are_added_in_a_loop_are_all_written_by_the_end(workspace, likes):
    drafts = [workspace.long_term.draft(f"{n}", namespace="/preferences") for n in range(400)]
    workspace.long_term.save(drafts)
    workspace.catch_up()
    for number in range(7):
        workspace.remember(f"more {number}", namespace="/preferences")
    workspace.close()
    assert len(shown(likes)) == 410


async def test_a_pin_follows_its_line_in_an_open_chat(workspace, agent, server):
    workspace.long_term.pin_text("the gate is blue")
    await agent.send("Hello")
    change(page(workspace, "facts"), "blue", "red")
    await agent.send("Hello again")
    assert list(agent.conversation.pins) == ["the gate is red"]


def test_edit_opens_a_page_by_its_title(workspace, likes, server, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.bak s/green/mint/")
    done = run("--plain", stdin="/edit Preferences\n")
    assert "you reworded 1 memory" in done.stdout + done.stderr
    assert "Likes mint tea" in texts(workspace)


def test_deleting_the_cache_changes_nothing(workspace, likes):
    cut(likes, "tea")
    shutil.rmtree(workspace.path / ".cache")
    assert len(texts(workspace)) == 2
    files = [likes, *workspace.path.glob("journal/*")]
    before = [path.read_bytes() for path in files]
    shutil.rmtree(workspace.path / ".cache")
    workspace.catch_up()
    assert [path.read_bytes() for path in files] == before


async def test_the_next_turn_uses_the_new_words(workspace, agent, server, updates):
    workspace.remember("The locker code is on the fridge")
    change(page(workspace, "facts"), "on the fridge", "under the piano")
    await agent.send("Where is the locker code?")
    assert "under the piano" in "".join(
        hit.line for hit in agent.session.recall_awaiting_feedback.hits
    )
    assert Notice("topics/facts.md: you reworded 1 memory. /history undoes it.") in updates


def test_commands_write_the_pages_and_read_them(workspace, server):
    run("--plain", stdin="/remember the gate is blue\n")
    change(facts := page(workspace, "facts"), "blue", "red")
    (memory,) = json_lines(run("memory", "list", "--json").stdout)
    assert memory["text"] == "the gate is red"
    assert "topics/facts.md: you reworded 1 memory" in run("history").stdout
    run("--plain", stdin="/history undo\n")
    assert shown(facts) == ["the gate is blue"]
    run("memory", "correct", memory_with(workspace, "gate").id, "the gate is green")
    assert shown(facts) == ["the gate is green"]
