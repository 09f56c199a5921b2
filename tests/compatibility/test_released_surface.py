import pytest

from tests.compatibility.harness import recorded
from tests.compatibility.surface import AREAS


@pytest.mark.parametrize("describe", AREAS)
def test_everything_released_is_still_offered_and_nothing_more_is_required(describe, server):
    current, problems = describe(server), []
    for subject, released in recorded(f"surface/{describe.__name__}.json").items():
        if subject not in current:
            problems.append(f"{subject} is gone")
            continue
        lost, added = set(released) - current[subject], current[subject] - set(released)
        problems += [f"{subject} lost {fact}" for fact in lost if not fact.startswith("requires")]
        problems += [f"{subject} now {fact}" for fact in added if fact.startswith("requires")]
    assert not problems, "\n".join(sorted(problems))
