"""The embedding model's forward pass, in numpy.

On a processor, numpy multiplies these small matrices about twice as fast as llama.cpp does.
"""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from math import pi, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from hermesish.llm.builtin.gguf_file import GGUFFile

Floats = NDArray[np.float32]
Weights = tuple[Floats, Floats]
"""A weight and a bias."""

_LAYER_PARTS = (
    *("attn_q", "attn_k", "attn_v", "attn_output", "attn_output_norm"),
    *("ffn_up", "ffn_down", "layer_output_norm"),
)


class Bert:
    """Several threads may use it at once."""

    def __init__(self, path: Path) -> None:
        self._file = file = GGUFFile(path)
        fields, file.fields = file.fields, {}  # The vocabulary is too large to keep twice.

        def weights(name: str) -> Weights:
            return np.ascontiguousarray(file.tensor(f"{name}.weight").T), file.tensor(
                f"{name}.bias"
            )

        self._tokenizer = _tokenizer(fields)
        self._ends = fields["tokenizer.ggml.bos_token_id"], fields["tokenizer.ggml.eos_token_id"]
        self._heads = fields["bert.attention.head_count"]
        self._epsilon = fields["bert.attention.layer_norm_epsilon"]
        self._positions = file.tensor("position_embd.weight") + file.tensor("token_types.weight")[0]
        self._input_norm = weights("token_embd_norm")
        self._layers = [
            {part: weights(f"blk.{number}.{part}") for part in _LAYER_PARTS}
            for number in range(fields["bert.block_count"])
        ]

    def tokenize(self, text: str) -> list[int]:
        """What does not fit the model's window is left out."""
        first, last = self._ends
        return [first, *self._tokenizer.encode(text).ids[: len(self._positions) - 2], last]

    def embed(self, texts: Sequence[list[int]]) -> Floats:
        """The mean of each text's token vectors. All tokens share one matrix, with no padding."""
        spans = [slice(*ends) for ends in pairwise(accumulate(map(len, texts), initial=0))]
        x = self._file.tensor("token_embd.weight", list(chain.from_iterable(texts)))
        x = x + np.concatenate([self._positions[: len(tokens)] for tokens in texts])
        x = self._normalize(x, self._input_norm)
        for layer in self._layers:
            x += _linear(self._attend(x, layer, spans), layer["attn_output"])
            x = self._normalize(x, layer["attn_output_norm"])
            x += _linear(_gelu(_linear(x, layer["ffn_up"])), layer["ffn_down"])
            x = self._normalize(x, layer["layer_output_norm"])
        return np.array([x[span].mean(axis=0) for span in spans])

    def _attend(self, x: Floats, layer: dict[str, Weights], spans: Sequence[slice]) -> Floats:
        def by_head(matrix: Floats) -> Floats:
            return matrix.reshape(len(x), self._heads, -1).swapaxes(0, 1)

        queries, keys, values = (by_head(_linear(x, layer[f"attn_{part}"])) for part in "qkv")
        queries /= sqrt(queries.shape[-1])
        result = np.empty_like(x)
        for span in spans:
            scores = queries[:, span] @ keys[:, span].swapaxes(1, 2)
            scores -= scores.max(axis=-1, keepdims=True)
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=-1, keepdims=True)
            by_head(result)[:, span] = scores @ values[:, span]
        return result

    def _normalize(self, x: Floats, weights: Weights) -> Floats:
        x -= x.mean(axis=1, keepdims=True)
        x /= np.sqrt(np.vecdot(x, x) / x.shape[1] + self._epsilon)[:, None]
        x *= weights[0]
        x += weights[1]
        return x


def _linear(x: Floats, weights: Weights) -> Floats:
    result = x @ weights[0]
    result += weights[1]
    return result


def _gelu(x: Floats) -> Floats:
    """The usual approximation by tanh. It works in place, because new arrays cost as much again."""
    result = x * x
    result *= 0.044715 * sqrt(2 / pi)
    result += sqrt(2 / pi)
    result *= x
    np.tanh(result, out=result)
    result += 1
    result *= x
    result *= 0.5
    return result


def _tokenizer(fields: dict[str, Any]) -> Tokenizer:
    pieces = zip(fields["tokenizer.ggml.tokens"], fields["tokenizer.ggml.scores"], strict=True)
    tokenizer = Tokenizer(models.Unigram(list(pieces), fields["tokenizer.ggml.unknown_token_id"]))
    tokenizer.normalizer = normalizers.Precompiled(
        bytes(fields["tokenizer.ggml.precompiled_charsmap"])
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    return tokenizer
