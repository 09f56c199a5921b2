"""A model's results, and what they mean for the settings."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from hermesish.lab.model_check.run import Result, total_cost
from hermesish.lab.options import LANGUAGES

_GOOD_SHARE, _POOR_SHARE = 0.75, 0.5

# For each use: the areas that count, then the advice for a good, a mixed and a poor result.
_USES = (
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


def total(results: Sequence[Result], width: int) -> tuple[dict[str, object], str]:
    """The totals and the advice, for --json and as text."""
    model, jobs, passed = results[0].model, len(results), sum(run.passed for run in results)
    seconds = round(sum(run.seconds for run in results))
    cost, advice = total_cost([run.cost for run in results]), _advice(results)
    price = "an unknown cost" if cost is None else f"${cost:.4f}" if cost else "no cost"
    lines = [f"\n{model} passed {passed} of {jobs} jobs in {seconds} s, at {price}."]
    wrapper = textwrap.TextWrapper(width, initial_indent="  ", subsequent_indent="    ")
    for language, sentences in advice.items():
        lines += [f"\nIn {LANGUAGES[language]}:", *map(wrapper.fill, sentences)]
    note = "\nThe jobs are model-written, and each ran once. --json has what the model wrote."
    record = {"type": "total", "model": model, "jobs": jobs, "passed": passed}
    return record | {"seconds": seconds, "cost": cost, "advice": advice}, "\n".join([*lines, note])


def job_line(result: Result) -> str:
    outcome, job = "pass" if result.passed else "FAIL", f"{result.language}/{result.job}"
    line = f"{outcome}  {result.area:7}  {job:22} {result.seconds:5.1f} s  {result.problem or ''}"
    return line.rstrip()


def _advice(results: Sequence[Result]) -> dict[str, list[str]]:
    """A sentence for each use that was tried, by language."""
    sentences = defaultdict(list)
    for language, (areas, good, mixed, poor) in product(LANGUAGES, _USES):
        passed = [run.passed for run in results if run.language == language and run.area in areas]
        if passed:
            share = sum(passed) / len(passed)
            verdict = good if share >= _GOOD_SHARE else poor if share < _POOR_SHARE else mixed
            sentences[language].append(f"{sum(passed)} of {len(passed)}: {verdict}")
    return sentences
