"""`lab profile`: fits the classifiers and the projections that the profile search uses."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.files import read_text
from hermesish.lab.training import regression
from hermesish.nlp.chunks import chunks
from hermesish.nlp.sentence_classifier import SentenceClassifier, SentenceClassifiers, word_features
from hermesish.retrieval.embeddings.profile_model import ProfileModel
from hermesish.store.vectors import Matrix, Vector

EXAMPLES = Path(__file__).parent / "profile_examples"

_MIN_OCCURRENCES = 3
_PROJECTED_DIMENSIONS = 64
_WHITENING_PENALTY = 3


class Examples(Struct, frozen=True):
    pairs: list[tuple[str, str]]
    """A lasting statement, and a request that it should affect."""
    more_statements: list[str]
    impersonal_requests: list[str]
    passing_remarks: list[str]
    other_sentences: list[str]
    news: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Examples":
        def lines(name: str) -> list[str]:
            if not (folder / name).is_file():
                raise UsageError(f"{folder} has no {name}. {EXAMPLES} shows what it needs.")
            return list(filter(str.strip, read_text(folder / name).text.splitlines()))

        rows = (line.split("\t") for line in lines("statements-and-requests.tsv"))
        pairs = [(statement, request) for statement, *requests in rows for request in requests]
        if not pairs:
            raise UsageError(f"{folder} has no statement that is followed by a tab and a request.")
        names = ("more-statements", "impersonal-requests", "passing-remarks", "other-sentences")
        return cls(pairs, *(lines(f"{name}.txt") for name in (*names, "news")))

    @property
    def statements(self) -> list[str]:
        return list(dict.fromkeys(statement for statement, _ in self.pairs))

    @property
    def requests(self) -> list[str]:
        return [request for _, request in self.pairs]


def fit_classifiers(examples: Examples) -> SentenceClassifiers:
    impersonal = [*examples.impersonal_requests, *examples.other_sentences]
    others = [*examples.requests, *examples.passing_remarks, *impersonal, *examples.news]
    lasting = [*examples.statements, *examples.more_statements]
    # Without their question marks too, since people leave them out.
    requests = [chunks(text)[0] for text in (*examples.requests, *examples.impersonal_requests)]
    requests += [text.replace("?", "") for text in requests]
    sentences = [sentence for text in others for sentence in chunks(text)]
    return SentenceClassifiers(
        lasting=_fit_words(lasting, sentences),
        request=_fit_words(requests, [*lasting, *examples.news]),
        personal_request=_fit_words(examples.requests, impersonal),
    )


def fit_model(examples: Examples, embed: Callable[[Sequence[str]], Matrix]) -> ProfileModel:
    vectors = dict(zip(examples.statements, embed(examples.statements), strict=True))
    statements = np.array([vectors[statement] for statement, _ in examples.pairs])
    requests = embed(examples.requests)
    others = embed([*examples.impersonal_requests, *examples.passing_remarks])
    request_mean, statement_mean = requests.mean(axis=0), statements.mean(axis=0)
    return ProfileModel(
        request_mean,
        statement_mean,
        *_canonical_correlation(requests - request_mean, statements - statement_mean),
        lasting=_fit_vectors(statements, np.vstack([others, requests])),
        personal_request=_fit_vectors(requests, others),
    )


def _balanced(positives: int, negatives: int, total: float) -> tuple[regression.Array, ...]:
    """Targets, and importances with which each class counts as `total` examples."""
    targets = np.repeat([1.0, 0.0], [positives, negatives])
    return targets, np.where(targets, total / positives, total / negatives)


def _fit_words(positives: Sequence[str], negatives: Sequence[str]) -> SentenceClassifier:
    rows = [word_features(text) for text in (*positives, *negatives)]
    counts = Counter(feature for row in rows for feature in row)
    names = sorted(name for name, count in counts.items() if count >= _MIN_OCCURRENCES)
    columns = {name: column for column, name in enumerate(names)}
    cells = [
        (index, columns[name], len(row) ** -0.5)
        for index, row in enumerate(rows)
        for name in sorted(row & columns.keys())
    ]
    cells += [(index, len(names), 1.0) for index in range(len(rows))]
    targets, importance = _balanced(len(positives), len(negatives), 3000)
    *weights, bias = regression.sparse_logistic(cells, targets, importance, penalty=0.2)
    rounded = (round(float(weight), 2) for weight in weights)
    return SentenceClassifier(round(float(bias), 2), dict(zip(names, rounded, strict=True)))


def _fit_vectors(positives: Matrix, negatives: Matrix) -> Vector:
    inputs = np.vstack([positives, negatives])
    with_bias = np.column_stack([inputs, np.ones(len(inputs))])
    targets, importance = _balanced(len(positives), len(negatives), 1000)
    return regression.logistic(with_bias, targets, importance, penalty=0.1).astype(np.float32)


def _canonical_correlation(first: Matrix, second: Matrix) -> tuple[Matrix, Matrix]:
    """Projections onto the directions in which paired rows agree, the strongest weighted most."""

    def whitening(centred: Matrix) -> Matrix:
        variances, axes = np.linalg.eigh(centred.T @ centred)
        scale = (variances + _WHITENING_PENALTY * variances.mean()) ** -0.5
        return np.asarray(axes * scale @ axes.T)

    whiten_first, whiten_second = whitening(first), whitening(second)
    left, correlations, right = np.linalg.svd(whiten_first @ first.T @ second @ whiten_second)
    kept = slice(_PROJECTED_DIMENSIONS)
    return (
        whiten_first @ left[:, kept] * correlations[kept],
        whiten_second @ right.T[:, kept] * correlations[kept],
    )
