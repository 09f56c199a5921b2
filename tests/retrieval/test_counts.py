"""A count joins repeats, and never statements that differ. The sentences are model-written."""

from datetime import timedelta

import pytest

from hermesish.nlp.near_duplicates import is_near_duplicate, parse_statement
from hermesish.retrieval import recurring
from hermesish.retrieval.parameters import bundled_parameters
from tests.support import chatter

DIFFERENT = """I water the ferns before sunrise | I water the ferns after sunrise
The porch light stays on at night | The porch light stays off at night
I turned on the porch light | I turned the porch light off
Before dinner I walk the beagle | I walk the beagle after dinner
Mara lent Joel the cordless drill | Joel lent Mara the cordless drill
She owes me for the concert tickets | I owe her for the concert tickets
I prefer rowing to cycling | I prefer cycling to rowing
The ferry runs from Oban to Mull | The ferry runs to Oban from Mull
The landlord raised the garage rent | The landlord lowered the garage rent
The insulin dose was increased | They decreased the insulin dose
I take the iron tablets in the morning | I take the iron tablets in the evening
I voted for the bypass proposal | I voted against the bypass proposal
The spare key is under the flowerpot | The spare key is in the flowerpot
My left shoulder aches after tennis | My right shoulder aches after tennis
My shoulder aches after tennis | My son's shoulder aches after tennis
I missed the ferry connection | I almost missed the ferry connection
I watered the greenhouse tomatoes | I forgot to water the greenhouse tomatoes
I smoke menthol cigarettes | I quit smoking menthol cigarettes
The kitchen tap leak again | The kitchen tap leak is fixed
Joel paid the plumber | Joel was paid by the plumber
I got the warehouse job | I lost the warehouse job
漢方薬は夕食の前に飲む | 漢方薬は夕食の後に飲む
寝室の加湿器は夜つけておく | 寝室の加湿器は夜消しておく
寝室の加湿器をつけた | 寝室の加湿器をけした
佐藤が鈴木に自転車を貸した | 鈴木が佐藤に自転車を貸した
佐藤が鈴木に自転車を貸した | 佐藤に鈴木が自転車を貸した
紅茶より緑茶が好き | 緑茶より紅茶が好き
駐車場の料金が上がった | 駐車場の料金が下がった
姉に商品券をあげた | 姉に商品券をもらった
会議で部長を批判した | 会議で部長に批判された
北海道の温泉に行った | 北海道の温泉に行きたい
The train leaves at 7 am | The train leaves at 7 pm
The cellar is at -2 degrees | The cellar is at 2 degrees
Paid 8 for parking and 12 for lunch | Paid 12 for parking and 8 for lunch
漢字検定に合格した | 漢字検定に不合格だった
毎晩ストレッチをしている | 毎晩のストレッチをやめた"""
REPEATS = """The printer jammed again today | printer keeps jamming
My shoulder aches after tennis | After tennis my shoulder aches
My shoulder aches after tennis | my left shoulder is aching after tennis again
The neighbour's dog barked all night | Ugh, the neighbour's dog is barking again
I missed the ferry | Missed the ferry again this morning
I have a migraine | I've got a migraine again
The kitchen tap is leaking | The tap in the kitchen is leaking
We picked plums at the orchard | We went to the orchard to pick plums
I locked myself out of the flat | Locked myself out of the flat again!
また電車が遅れた | 今日も電車が遅れました
図書館で数学を勉強した | 数学を図書館で勉強しました
プリンターが紙詰まりした | プリンター、また紙詰まりしてる
腰が痛い | 今朝も腰がすごく痛いです"""


@pytest.mark.parametrize("pair", DIFFERENT.splitlines())
def test_statements_that_differ_stay_apart_however_close_their_embeddings(pair):
    one, other = map(parse_statement, pair.split(" | "))
    assert not is_near_duplicate(one, other, cosine=0.99)
    assert not is_near_duplicate(other, one)


@pytest.mark.parametrize("pair", REPEATS.splitlines())
def test_a_repeat_in_like_words_is_joined_without_embeddings(pair):
    assert is_near_duplicate(*map(parse_statement, pair.split(" | ")))


@pytest.fixture
def changed_habit(store, clock):
    for when in ("before", "before", "after"):
        clock.now += timedelta(days=20)
        store(f"I feed the sourdough starter {when} supper.")


def test_a_changed_habit_has_its_own_count(workspace, changed_habit):
    hits = workspace.recall("When do I feed the sourdough starter?")
    assert {hit.text.split()[-2]: hit.times for hit in hits} == {"before": 2, "after": 1}
    assert [(item.text.split()[-2], item.times) for item in workspace.recurring()] == [
        ("before", 2)
    ]


def test_a_vague_statement_does_not_join_a_habit_to_its_change(workspace, store, changed_habit):
    store("I feed the sourdough starter.")
    hits = workspace.recall("I feed the sourdough starter")
    assert [hit.times for hit in hits if "after" in hit.text] == [1]


def test_past_the_limit_on_wordings_the_closest_and_every_copy_are_counted(workspace, monkeypatch):
    monkeypatch.setitem(bundled_parameters().limits, "fold.wordings", 4)
    lookalikes = [f"The printer {verb} loudly" for verb in ("hums", "beeps", "rattles", "clicks")]
    repeats = ["The printer jammed"] * 6 + ["printer jammed again", "The printer keeps jamming"]
    for number, text in enumerate(repeats + lookalikes):
        time = workspace.clock() - timedelta(days=30 - number)
        workspace.record(f"s{number}", "user", text, time=time)
    assert workspace.recall("The printer jammed")[0].times == len(repeats)


def test_in_a_long_history_a_repeat_is_listed_ahead_of_chance_pairs_of_words(
    workspace, clock, monkeypatch
):
    monkeypatch.setattr(recurring, "_PASSAGES_FOR_ALL_SEEDS", 1)
    for day in range(30):
        time = clock() - timedelta(days=day)
        workspace.record(f"s{day}", "user", f"{chatter(day, 12)} kumquat zeppelin", time=time)
        if day % 10 == 9:
            workspace.record(f"s{day}", "user", "The bike chain slipped off", time=time)
    assert [(one.text, one.times) for one in workspace.recurring(1)] == [
        ("The bike chain slipped off", 3)
    ]
