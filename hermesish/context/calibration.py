"""From our o200k count to the provider's own."""

from dataclasses import dataclass
from typing import Self

# A short request is mostly the provider's fixed overhead, which says little about its tokenizer.
_PRIOR_TOKENS = 500


@dataclass(frozen=True)
class Calibration:
    """The last reported size, plus a scaled estimate of what has changed since."""

    ours: int = 0
    theirs: int = 0

    @property
    def slope(self) -> float:
        return (self.theirs + _PRIOR_TOKENS) / (self.ours + _PRIOR_TOKENS)

    def to_provider_count(self, tokens: int) -> int:
        return max(tokens // 3, round(self.theirs + (tokens - self.ours) * self.slope))

    def to_local_count(self, tokens: float) -> int:
        return round(self.ours + (tokens - self.theirs) / self.slope)

    def updated(self, ours: int, theirs: int) -> Self:
        # Some servers report only the uncached part, which no tokenizer explains.
        return type(self)(ours, theirs) if ours and theirs >= 0.4 * ours else self
