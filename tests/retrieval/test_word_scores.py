"""Scoring by bitsets gives what adding up each passage's weights gives."""

from hypothesis import given
from hypothesis import strategies as st

from hermesish.retrieval.word_scores import WordScores
from hermesish.store import bitsets

ids = st.sets(st.integers(0, 70), max_size=40)
weights = st.floats(0.001, 15) | st.sampled_from([1, 1.01, 2, 0.5])
words = st.lists(st.tuples(ids, weights), max_size=12)


def both(words):
    sums = {}
    for members, weight in words:
        for id in members:
            sums[id] = sums.get(id, 0) + weight
    return WordScores((bitsets.from_ids(members), weight) for members, weight in words), sums


@given(words, st.floats(0, 60) | st.integers(0, 5))
def test_at_least(words, minimum):
    scores, sums = both(words)
    assert scores.at_least(minimum, 100) == {id: sum for id, sum in sums.items() if sum >= minimum}


@given(words, ids, st.integers(1, 30))
def test_best_includes_every_tie_for_last_place(words, left_out, count):
    scores, sums = both(words)
    sums = {id: sum for id, sum in sums.items() if id not in left_out}
    assert scores.best(count, bitsets.from_ids(sums)) == {
        id: sum for id, sum in sums.items() if len([s for s in sums.values() if s > sum]) < count
    }
