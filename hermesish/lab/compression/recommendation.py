"""Chooses one of the runs of `lab compress`, and says why."""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct, field

from hermesish.config import CompressionSettings
from hermesish.lab.compression.experiment import Experiment, Result
from hermesish.lab.costs import format_cost
from hermesish.llm import model_table
from hermesish.text import pluralize

# What twice the cost, and a second's wait in every turn, must gain in retention.
_GAIN_PER_DOUBLED_COST = 0.15
_GAIN_PER_SECOND = 0.02
_MIN_DIFFERENCE = 0.03
_BASELINES = ("truncate", "off")


class Recommendation(Struct, frozen=True):
    run: Result
    reason: str
    rival: Result | None = None
    """The run that the reason compares it with."""
    changes: dict[str, object] = field(default_factory=dict)
    """The keys of [compression] to set. Empty if the runs give no ground for a change."""


def recommend(experiment: Experiment, results: Sequence[Result]) -> Recommendation:
    settings = experiment.settings.compression
    runs = [run for run in results if not run.error] or list(results)
    current = next((run for run in runs if not _changes(run, settings, results)), None)
    if problem := _why_not_comparable(experiment, runs):
        return Recommendation(current or runs[0], f"{problem} Keep your settings.")
    # One probe more or less decides nothing.
    margin = max(_MIN_DIFFERENCE, 1.5 / len(experiment.probes))
    ranked = sorted(runs, key=_value, reverse=True)
    close = [run for run in ranked if _value(run) >= _value(ranked[0]) - margin]
    chosen = min(close, key=lambda run: (run is not current, run.strategy in _BASELINES))
    others = [run for run in ranked if run is not chosen]
    rival = max(others, key=lambda run: (run is current, run.strategy == chosen.strategy))
    is_clear = _value(chosen) - _value(rival) > margin
    sentences = [_comparison(chosen, rival), _verdict(chosen, rival, is_clear, current)]
    if stopped := [run.name for run in results if run.error]:
        sentences.append(f"Not finished, and so left out: {', '.join(stopped)}.")
    reason = " ".join([*sentences, *_window_caveat(experiment)])
    is_supported = is_clear or len(close) < len(runs)
    changes = _changes(chosen, settings, results) if is_supported else {}
    return Recommendation(chosen, reason, rival, changes)


def _kept(run: Result) -> float:
    """Recall counts half, since it helps only when a message points to what is missing."""
    return fmean([run.retention or 0, run.retention_with_recall or 0])


def _value(run: Result) -> float:
    cost = _GAIN_PER_DOUBLED_COST * math.log2(max(run.cost_with_caching, 1e-6))
    # Whole seconds, so that a busy machine does not change the advice.
    return _kept(run) - cost - _GAIN_PER_SECOND * int(run.waiting_seconds / run.turns)


def _changes(
    run: Result, settings: CompressionSettings, results: Sequence[Result]
) -> dict[str, object]:
    """Where `summary` was not tried, `extractive` stands for it, as it does in a chat."""
    strategy = settings.strategy
    if strategy == "summary" and all(other.strategy != strategy for other in results):
        strategy = "extractive"
    changes: dict[str, object] = {} if run.strategy == strategy else {"strategy": run.strategy}
    return (
        changes if run.threshold == settings.threshold else {"threshold": run.threshold} | changes
    )


def _why_not_comparable(experiment: Experiment, runs: Sequence[Result]) -> str:
    if runs[0].error:
        return "No run reached the end of the conversation. Try a larger --window."
    if not any(run.compressions for run in runs):
        peak = max(run.peak_context for run in runs)
        return (
            f"Nothing was compressed: the context reached {peak:,} of {experiment.window:,} "
            "tokens, so this conversation is too short to tell the runs apart. A longer one, "
            "--last 10 or a smaller --window would."
        )
    if runs[0].retention is None:
        return "Nothing in the conversation could be used as a probe, so retention is not known."
    return "It is the only run to finish, so there is nothing to compare." * (len(runs) == 1)


def _comparison(chosen: Result, rival: Result) -> str:
    def figures(run: Result) -> str:
        waited = f" and {run.waiting_seconds:.0f} s of waiting" if run.waiting_seconds >= 1 else ""
        return (
            f"{run.retention:.0%} ({run.retention_with_recall:.0%} with recall) "
            f"for {format_cost(run.cost_with_caching)}{waited}"
        )

    return f"It kept {figures(chosen)}; {rival.name} kept {figures(rival)}."


def _verdict(chosen: Result, rival: Result, is_clear: bool, current: Result | None) -> str:
    if not is_clear:
        stay = ", so keep your settings" if chosen is current else ""
        return f"On balance the two do not differ enough to matter{stay}."
    points = pluralize(abs(round(100 * (_kept(chosen) - _kept(rival)))), "point")
    extra = chosen.cost_with_caching / max(rival.cost_with_caching, 1e-6) - 1
    keeps_more = _kept(chosen) > _kept(rival)
    if extra > 0:
        gain = f"About {points} more" if keeps_more else "Less waiting"
        verdict = f"{gain} is worth the {extra:.0%} higher cost."
    elif keeps_more:
        verdict = "It keeps more, and costs no more."
    else:
        verdict = f"Keeping about {points} more is not worth the other's cost."
    return verdict + " It is what you use now." * (chosen is current)


def _window_caveat(experiment: Experiment) -> list[str]:
    model = experiment.settings.model
    listed = model_table.table_row(model.name).get("max_input_tokens")
    own = model.context_window or experiment.recording.window or listed
    if not own or 0.5 < own / experiment.window < 2:
        return []
    return [
        f"This is for a window of {experiment.window:,} tokens. Your model has {own:,}, where "
        f"the result may differ: check with --window {own}."
    ]
