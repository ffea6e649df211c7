"""A Transformer encoder layer that can compute its last token alone."""

from torch import Tensor, nn
from torch.nn import functional


class EncoderLayer(nn.Module):
    """Post-norm self-attention and feed-forward, as in Vaswani et al."""

    def __init__(self, d_model: int, n_heads: int, d_feed_forward: int, dropout: float) -> None:
        super().__init__()
        if d_model % n_heads:
            raise ValueError(f"the width must be a multiple of the {n_heads} heads, not {d_model}")
        self.n_heads = n_heads
        self.query, self.key, self.value, self.mix = (nn.Linear(d_model, d_model) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.Linear(d_model, d_feed_forward), nn.ReLU(), nn.Linear(d_feed_forward, d_model)
        )
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(d_model), nn.LayerNorm(d_model)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, last_only: bool = False) -> Tensor:
        """(batch, n_tokens, d_model) -> the same, or (batch, 1, d_model) with `last_only`."""
        asking = tokens[:, -1:] if last_only else tokens
        query, key, value = (
            self._split(self.query(asking)),
            self._split(self.key(tokens)),
            self._split(self.value(tokens)),
        )
        weights = functional.softmax(query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5, dim=-1)
        heard = (weights @ value).transpose(1, 2).flatten(2) if self.n_heads > 1 else weights @ value
        hidden = self.attention_norm(asking + self.dropout(self.mix(heard)))
        result: Tensor = self.feed_forward_norm(hidden + self.dropout(self.feed_forward(hidden)))
        return result

    def _split(self, tokens: Tensor) -> Tensor:
        """(batch, n_tokens, d_model) -> (batch, n_heads, n_tokens, d_head). One head needs no reshaping."""
        if self.n_heads == 1:
            return tokens
        n_tokens, d_model = tokens.shape[1:]
        return tokens.reshape(-1, n_tokens, self.n_heads, d_model // self.n_heads).transpose(1, 2)
