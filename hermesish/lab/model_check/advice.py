"""What a model's results mean for the settings."""

from collections.abc import Sequence

from hermesish.lab.model_check.jobs import LANGUAGES, Area
from hermesish.lab.model_check.run import Result

_GOOD_SHARE, _POOR_SHARE = 0.75, 0.5

# For each use: the areas that it rests on, then what to say of a good, a mixed and a poor result.
_USES: tuple[tuple[tuple[Area, ...], str, str, str], ...] = (
    (
        ("chat",),
        "Fine as a chat model.",
        "Usable as a chat model, but it overlooks some of what it is shown.",
        "Too weak as a chat model. Choose another with /model.",
    ),
    (
        ("tools",),
        "Fine with tools.",
        'Unreliable with tools. Keep approval = "ask", and read each change.',
        "Give it no tools: set tools = false under [model].",
    ),
    (
        ("memory", "summary"),
        "Fine as a summary model.",
        "Usable as a summary model, but look through /memory and /history now and then.",
        "Unfit as a summary model. Name a better one under [summary_model], or set "
        'memory.extract = false and compression.strategy = "extractive".',
    ),
)


def advice(results: Sequence[Result]) -> dict[str, list[str]]:
    """A sentence for each use that was tried, by language."""
    found: dict[str, list[str]] = {}
    for language in LANGUAGES:
        for areas, good, mixed, poor in _USES:
            passed = [r.passed for r in results if r.language == language and r.area in areas]
            if passed:
                share = sum(passed) / len(passed)
                verdict = good if share >= _GOOD_SHARE else poor if share < _POOR_SHARE else mixed
                found.setdefault(language, []).append(f"{sum(passed)} of {len(passed)}: {verdict}")
    return found
