"""Converts between our o200k token counts and the provider's own."""

from typing import Self

from msgspec import Struct

# A short request is mostly the provider's fixed overhead, which says little about its tokenizer.
_PRIOR_TOKENS = 500


class Calibration(Struct, frozen=True):
    """The last reported size, plus a scaled estimate of what has changed since."""

    local_tokens: int = 0
    provider_tokens: int = 0

    @property
    def ratio(self) -> float:
        return (self.provider_tokens + _PRIOR_TOKENS) / (self.local_tokens + _PRIOR_TOKENS)

    def to_provider_count(self, tokens: int) -> int:
        estimate = self.provider_tokens + (tokens - self.local_tokens) * self.ratio
        return max(tokens // 3, round(estimate))

    def to_local_count(self, tokens: float) -> int:
        return round(self.local_tokens + (tokens - self.provider_tokens) / self.ratio)

    def updated(self, local_tokens: int, provider_tokens: int) -> Self:
        # Some servers report only the uncached part, which no tokenizer explains.
        is_plausible = local_tokens and provider_tokens >= 0.4 * local_tokens
        return type(self)(local_tokens, provider_tokens) if is_plausible else self
