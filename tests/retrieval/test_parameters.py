import json
import os
import re

import pytest
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.retrieval.parameters import BUNDLED_FILE, bundled_parameters, read_parameters

MESSAGE = "my boiler is banging"


@pytest.fixture
def weights():
    return json.loads(BUNDLED_FILE.read_bytes())


@pytest.fixture
def using(workspace, home):
    """A view of the workspace whose `recall.weights` holds this content."""

    def using(content, name="mine.json"):
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return workspace.with_settings({"recall": {"weights": name}})

    return using


def with_gate_weight(weights, name, value):
    gate = {profile: named | {name: value} for profile, named in weights["gate"].items()}
    return weights | {"gate": gate}


def texts(hits):
    return [hit.text for hit in hits]


def test_two_views_of_a_workspace_each_use_their_own_file(workspace, store, weights, using):
    store("The boiler is banging")
    weights["rank"]["words"]["as_typed"] = 40
    strict = using(with_gate_weight(weights, "bias", -100))
    for _ in range(2):
        assert strict.recall(MESSAGE) == []
        assert texts(workspace.recall(MESSAGE)) == ["The boiler is banging"]
        assert strict.search("boiler")[0].why["as_typed"] == 40
        assert workspace.search("boiler")[0].why["as_typed"] == 4


def test_an_edited_file_is_read_again(store, weights, using, home):
    store("The boiler is banging")
    view = using(weights | {"constants": {"gate.min_query_rarity": 100}})
    assert view.recall(MESSAGE) == []
    using(weights)
    os.utime(home / "mine.json", (1, 1))
    assert len(view.recall(MESSAGE)) == 1


def test_a_file_with_only_the_first_format_s_keys_is_completed(weights, tmp_path):
    added = set(weights["not_fitted"]["gate"]) - {"faded", "feedback", "stirred"}
    gate = {
        profile: {name: value for name, value in named.items() if name not in added}
        for profile, named in weights["gate"].items()
    }
    path = tmp_path / "old.json"
    path.write_text(json.dumps({"rank": weights["rank"], "gate": gate, "about": weights["about"]}))
    assert read_parameters(path) == replace(bundled_parameters(), gate_units={})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rank": {}}, "lacks the weights for `words`"),
        ({"gate": 3}, r"not a file of weights.*\$\.gate"),
        ({"limits": {"rank.recal_depth": 3}}, "Did you mean rank.recall_depth"),
        ({"limits": {"rank.recall_depth": 2.5}}, "Expected `int`"),
        ({"constants": {"gate.large_from_size": 0}}, "`gate.large_from_size` should be above 0"),
    ],
)
def test_a_mistake_in_the_file_is_named(weights, using, change, message):
    with pytest.raises(UsageError, match=rf"mine\.json.*{message}"):
        using(weights | change).search("boiler")


def test_a_missing_file_and_one_that_is_not_json_are_named(workspace, using):
    with pytest.raises(UsageError, match=r"nowhere\.json for recall\.weights"):
        workspace.with_settings({"recall": {"weights": "nowhere.json"}}).recall(MESSAGE)
    with pytest.raises(UsageError, match=r"mine\.json is not a file of weights"):
        using("bias = 3").recall(MESSAGE)


def test_the_source_reads_no_parameter_that_the_file_lacks(weights):
    source = "".join(path.read_text() for path in BUNDLED_FILE.parent.rglob("*.py"))
    for section in ("limits", "constants"):
        names = set(re.findall(rf'{section}\["([\w.]+)"\]', source))
        assert names
        assert names <= weights[section].keys()


def test_the_gate_s_exceptions_are_weights_like_any_other(workspace, weights, using):
    allergy, friend = "My son Kenta is allergic to eggs", "Kenta plays chess with Hiro"
    workspace.remember(allergy, entities=["Kenta"])
    workspace.remember(friend, entities=["Kenta", "Hiro"])
    workspace.remember("Hiro dislikes chocolate", entities=["Hiro"])
    request, weights = "Suggest a birthday cake for Kenta", with_gate_weight(weights, "bias", -100)
    weights["profile_gate"]["words"]["bias"] = -100
    assert texts(using(weights, "strict.json").recall(request))[2:] == ["Hiro dislikes chocolate"]
    unlinked = using(with_gate_weight(weights, "linked_to_accepted", 0), "unlinked.json")
    assert set(texts(unlinked.recall(request))) == {allergy, friend}
    assert using(with_gate_weight(weights, "named_entity", 0)).recall(request) == []


def test_low_content_outweighs_a_passing_score(store, weights, using):
    store("My sister Hana lives in Sapporo.", "I see.")
    lenient, question = with_gate_weight(weights, "bias", 100), "Where does my sister live?"
    assert "I see." not in texts(using(lenient, "lenient.json").recall(question))
    assert "I see." in texts(using(with_gate_weight(lenient, "low_content", 0)).recall(question))
