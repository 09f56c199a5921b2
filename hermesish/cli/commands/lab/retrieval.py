"""`hermesish lab recall`, `lab fit`, `lab feelings` and `lab profile`."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hermesish.cli.commands.lab.extraction import extraction_run
from hermesish.cli.options import AsJson, ModelName, Yes
from hermesish.cli.output import print_json, print_text, warn
from hermesish.cli.progress import ProgressLine
from hermesish.schema.results import to_json_dict
from hermesish.text import format_table

if TYPE_CHECKING:
    from hermesish.lab.retrieval.evaluation import Figure

Folder = Annotated[
    Path | None,
    typer.Argument(metavar="DIR", help="With NAME.chat.jsonl and NAME.probes.jsonl, at any depth."),
]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]


def recall(
    folder: Folder = None,
    meaning: Annotated[
        bool | None,
        typer.Option("--meaning/--words", help="Also with embeddings, or by words only."),
    ] = None,
    signals: Annotated[
        bool, typer.Option("--signals", help="Also measure with each signal left out.")
    ] = False,
    weights: Annotated[Path | None, typer.Option(help="A file that `lab fit` wrote.")] = None,
    extract: Annotated[
        bool, typer.Option("--extract", help="Extract memories first. -m and --sample imply this.")
    ] = False,
    sample: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Extract from N sessions with evidence in each chat."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    model: ModelName = None,
    yes: Yes = False,
    filler: Annotated[
        Path | None, typer.Option(help="A chat file to load beside every chat, as a long history.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure search and automatic recall. Without DIR, on bundled, model-written chats."""
    from hermesish.config import load_settings
    from hermesish.lab.retrieval.datasets import EVERYDAY, find_datasets
    from hermesish.lab.retrieval.evaluation import measure, signal_names
    from hermesish.retrieval.embeddings.manager import model_in_use
    from hermesish.retrieval.parameters import BUNDLED_FILE, read_parameters

    datasets = find_datasets(folder or EVERYDAY, filler)
    chosen = read_parameters(weights or BUNDLED_FILE)
    # Only the built-in model: a provider's would be paid for, and would get the whole data set.
    has_builtin = model_in_use(load_settings().recall.embeddings) == "builtin"
    progress, figures = ProgressLine(), []
    modes = [False, True] if meaning or (meaning is None and has_builtin) else [False]
    run = extraction_run(datasets, model, sample, seed, yes=yes)
    with run if extract or model or sample else nullcontext() as extraction:
        for embeddings in modes:
            left_out = [None, *(signal_names(chosen, embeddings) if signals else ())]
            figures += measure(datasets, chosen, embeddings, left_out, progress.show, extraction)
    progress.clear()
    if as_json:
        for figure in figures:
            print_json(to_json_dict(figure))
        return
    print_text(_figures_table([figure for figure in figures if figure.without is None]))
    print_text("\nIn percent. In brackets: on the probes that the weights were not fitted on.")
    if signals:
        print_text(f"\nPoints that each signal adds:\n{_gains_table(figures)}")
    if meaning is None and not has_builtin:
        warn("Add --meaning to measure with embeddings too.")


def fit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="As for `lab recall`.")],
    output: Output = Path("weights.json"),
    only_gates: Annotated[
        bool, typer.Option("--gates", help="Keep the bundled ranking, and fit only the gates.")
    ] = False,
) -> None:
    """Fit the ranking and the gates on part of DIR, holding out the rest for testing."""
    from hermesish.files import replace_file
    from hermesish.lab.retrieval.datasets import find_datasets
    from hermesish.lab.training.weights import fit as fit_weights

    with ProgressLine() as progress:
        weights = fit_weights(find_datasets(folder), progress.show, only_gates=only_gates)
    replace_file(output, (json.dumps(to_json_dict(weights), indent=1) + "\n").encode())
    print_text(f"Wrote {output}. Measure it with: hermesish lab recall {folder} --weights {output}")


def feelings(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="With emotions.jsonl.")],
    output: Output = Path("feelings.json"),
    as_json: AsJson = False,
) -> None:
    """Train the emotion classifier on 80% of the labelled lines, and test it on the rest."""
    from contextlib import closing

    from hermesish.files import replace_file
    from hermesish.lab.training.emotions import fit as fit_head
    from hermesish.llm.embeddings import Embedder

    progress = ProgressLine()
    with closing(Embedder(None, progress.report, low_priority=False)) as embedder:
        head, figures = fit_head(folder, embedder, progress.show)
    progress.clear()
    replace_file(output, head.as_json("Fitted by `hermesish lab feelings`.").encode())
    if as_json:
        print_json(to_json_dict(figures))
        return
    print_text(f"Wrote {output}. On the held-out lines:")
    right, calm = figures.strongest_is_right, figures.tasks_stay_calm
    print_text(f"The strongest emotion is right for {right:.1%} of {figures.emotional_lines:,}.")
    if calm is not None:
        print_text(
            f"{calm:.1%} of {figures.task_requests:,} task requests stay under 0.5 on all eight."
        )


def profile(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Examples to use instead of the bundled.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder to write to.")
    ] = Path(),
) -> None:
    """Train the models that find what is lasting about the user, and when it matters."""
    from contextlib import closing

    from hermesish.files import replace_file
    from hermesish.lab.training import profile as training
    from hermesish.lab.training.embedding import embed_all
    from hermesish.llm.embeddings import Embedder
    from hermesish.nlp.sentence_classifier import CLASSIFIERS_FILE
    from hermesish.retrieval.embeddings.profile_model import MODEL_FILE

    examples = training.Examples.read(folder or training.EXAMPLES)
    classifiers = to_json_dict(training.fit_classifiers(examples))
    with (
        ProgressLine() as line,
        closing(Embedder(None, line.report, low_priority=False)) as embedder,
    ):
        model = training.fit_model(examples, lambda texts: embed_all(embedder, texts, line.show))
    as_json = json.dumps(classifiers, ensure_ascii=False, separators=(",", ":")) + "\n"
    for name, data in (
        (CLASSIFIERS_FILE.name, as_json.encode()),
        (MODEL_FILE.name, model.to_bytes()),
    ):
        replace_file(output / name, data)
        print_text(f"Wrote {output / name}.")


def _figures_table(figures: Sequence["Figure"]) -> str:
    rows: dict[tuple[str, str], list[str]] = {}
    for figure in figures:
        held_out = "" if figure.held_out is None else f" ({100 * figure.held_out:.1f})"
        key = figure.group, figure.measure
        row = rows.setdefault(key, [*key, f"{figure.probes:,}"])
        row.append(f"{100 * figure.value:.1f}{held_out}")
    headings = ["Set", "Measure", "Probes", "Words only", "With embeddings"]
    return format_table([headings, *rows.values()])


def _gains_table(figures: Sequence["Figure"]) -> str:
    last = [figure for figure in figures if figure.embeddings == figures[-1].embeddings]
    shown = [figure for figure in last if figure.measure in ("recall@5", "cues", "mentions")]
    baseline = {
        (figure.group, figure.measure): figure.value for figure in shown if figure.without is None
    }
    rows = {
        "": ["", "", *(group for group, _ in baseline)],
        "-": ["", "", *(name for _, name in baseline)],
    }
    for figure in shown:
        if figure.without:
            gain = 100 * (baseline[figure.group, figure.measure] - figure.value)
            rows.setdefault(figure.without, [figure.without, ""]).append(f"{gain:+.1f}")
    return format_table(list(rows.values()))
