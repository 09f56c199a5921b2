"""Scores passages by the weights of the words that they have, all passages at once."""

from collections.abc import Collection, Iterable
from functools import cached_property, reduce
from math import ceil, floor
from operator import or_

from hermesish.store import bitsets

_STEPS_PER_UNIT = 16


class WordScores:
    """Sums of rounded-up weights find the few passages whose exact score is worth computing."""

    def __init__(self, words: Iterable[tuple[int, float]]) -> None:
        """Each word is the bitset of the passages that have it, and its weight."""
        self._words = [(bits, weight) for bits, weight in words if bits]
        self.matching: int = reduce(or_, (bits for bits, _ in self._words), 0)

    def of(self, ids: Collection[int]) -> dict[int, float]:
        """The exact scores of those that have any of the words."""
        scores: dict[int, float] = {}
        ids = bitsets.among(bitsets.to_bytes(self.matching), ids)
        for data, weight in self._as_bytes:
            for id in bitsets.among(data, ids):
                scores[id] = scores.get(id, 0) + weight
        return scores

    def at_least(self, minimum: float, count: int) -> dict[int, float]:
        """The highest `count` that reach the minimum, with ties as in `best`."""
        scores = self.best(count, self._reaching(floor(minimum * _STEPS_PER_UNIT)))
        return {id: score for id, score in scores.items() if score >= minimum}

    def best(self, count: int, among: int) -> dict[int, float]:
        """The highest `count` of a bitset, and all that tie with the last of them."""
        scores = self.of(bitsets.to_ids(among & self._reaching(self._steps_of_nth(count, among))))
        # Rounding may have put a few others behind these.
        others = among & self._reaching(floor(_nth_highest(scores, count) * _STEPS_PER_UNIT))
        scores |= self.of(bitsets.to_ids(others & ~bitsets.from_ids(scores)))
        lowest = _nth_highest(scores, count)
        return {id: score for id, score in scores.items() if score >= lowest}

    @cached_property
    def _as_bytes(self) -> list[tuple[bytes, float]]:
        return [(bitsets.to_bytes(bits), weight) for bits, weight in self._words]

    @cached_property
    def _digits(self) -> list[int]:
        """Item n is the bitset of the passages in whose sum, in steps, binary digit n is 1."""
        steps = [ceil(weight * _STEPS_PER_UNIT) for _, weight in self._words]
        digits: list[int] = []
        carries: list[int] = []
        for place in range(sum(steps).bit_length()):
            words = zip(self._words, steps, strict=True)
            column = carries + [bits for (bits, _), step in words if step >> place & 1]
            total, carries = column.pop() if column else 0, []
            while column:
                first, second = column.pop(), column.pop() if column else 0
                either = first ^ second
                carries.append(first & second | either & total)
                total ^= either
            digits.append(total)
        return digits

    def _reaching(self, steps: int) -> int:
        """The passages whose sum is at least this."""
        if steps.bit_length() > len(self._digits) and steps > 0:
            return 0
        reaching = self.matching
        for place, digit in enumerate(self._digits if steps > 0 else ()):
            reaching = reaching & digit if steps >> place & 1 else reaching | digit
        return reaching

    def _steps_of_nth(self, count: int, among: int) -> int:
        """The sum of the passage that ranks `count`, found digit by digit from the highest."""
        steps = 0
        for place, digit in reversed(list(enumerate(self._digits))):
            higher = among & digit
            if (found := higher.bit_count()) >= count:
                steps, among = steps | 1 << place, higher
            else:
                count, among = count - found, among ^ higher
        return steps


def _nth_highest(scores: dict[int, float], count: int) -> float:
    return min(sorted(scores.values(), reverse=True)[:count], default=0)
