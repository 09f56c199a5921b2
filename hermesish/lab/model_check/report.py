"""A model's results, and what they mean for the settings."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from hermesish.lab.model_check.jobs import Area
from hermesish.lab.model_check.run import Result, total_cost
from hermesish.lab.options import LANGUAGES

_GOOD_SHARE, _POOR_SHARE = 0.75, 0.5

# For each use: the areas that count, then the advice for a good, a mixed and a poor result.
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


@dataclass(frozen=True)
class Total:
    model: str
    jobs: int
    passed: int
    seconds: int
    cost: float | None
    advice: dict[str, list[str]]

    def describe(self, width: int) -> str:
        cost = self.cost
        price = "an unknown cost" if cost is None else f"${cost:.4f}" if cost else "no cost"
        score = f"{self.passed} of {self.jobs} jobs"
        lines = [f"\n{self.model} passed {score} in {self.seconds} s, at {price}."]
        wrapper = textwrap.TextWrapper(width, initial_indent="  ", subsequent_indent="    ")
        for language, sentences in self.advice.items():
            lines += [f"\nIn {LANGUAGES[language]}:", *map(wrapper.fill, sentences)]
        note = "\nThe jobs are model-written, and each ran once. --json has what the model wrote."
        return "\n".join([*lines, note])


def total(results: Sequence[Result]) -> Total:
    passed = sum(result.passed for result in results)
    seconds = round(sum(result.seconds for result in results))
    cost = total_cost([result.cost for result in results])
    return Total(results[0].model, len(results), passed, seconds, cost, _advice(results))


def job_line(result: Result) -> str:
    outcome, job = "pass" if result.passed else "FAIL", f"{result.language}/{result.job}"
    line = f"{outcome}  {result.area:7}  {job:22} {result.seconds:5.1f} s  {result.problem or ''}"
    return line.rstrip()


def _advice(results: Sequence[Result]) -> dict[str, list[str]]:
    """A sentence for each use that was tried, by language."""
    sentences: dict[str, list[str]] = {}
    for language in LANGUAGES:
        for areas, good, mixed, poor in _USES:
            passed = [r.passed for r in results if r.language == language and r.area in areas]
            if passed:
                share = sum(passed) / len(passed)
                verdict = good if share >= _GOOD_SHARE else poor if share < _POOR_SHARE else mixed
                sentences.setdefault(language, []).append(
                    f"{sum(passed)} of {len(passed)}: {verdict}"
                )
    return sentences
