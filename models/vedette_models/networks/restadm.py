"""RESTADM: a Transformer that reconstructs a window, with a layer of radial basis functions inside it."""

import math
from typing import Literal

import msgspec
import torch
from torch import Tensor, nn

from vedette_models.networks.encoder import EncoderLayer

N_LAYERS = 3


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    n_inputs: int
    n_outputs: int
    n_steps: int
    d_model: int
    n_heads: int
    d_feed_forward: int
    n_centres: int
    dropout: float
    rbf_after: Literal[1, 2, 3] = 2
    # The paper hands the RBF output on in place of the hidden state; "gated" adds it to the hidden state.
    rbf_path: Literal["replace", "gated"]


def preset(name: Literal["paper", "edge"], *, n_inputs: int, n_outputs: int, n_steps: int) -> Architecture:
    paper = Architecture(
        n_inputs=n_inputs,
        n_outputs=n_outputs,
        n_steps=n_steps,
        d_model=512,
        n_heads=8,
        d_feed_forward=2048,
        n_centres=128,
        dropout=0.1,
        rbf_path="replace",
    )
    if name == "paper":
        return paper
    return msgspec.structs.replace(
        paper, d_model=48, n_heads=1, d_feed_forward=96, n_centres=16, dropout=0.0, rbf_path="gated"
    )


class RbfLayer(nn.Module):
    def __init__(self, d_model: int, n_centres: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(n_centres, d_model))
        self.gamma = nn.Parameter(torch.randn(1))

    def forward(self, hidden: Tensor) -> Tensor:
        """(..., d_model) -> (..., n_centres): exp(-e^gamma |hidden - centre|^2 / 2)."""
        squared = hidden.square().sum(-1, keepdim=True) - 2 * hidden @ self.centres.T + self.centres.square().sum(-1)
        result: Tensor = torch.exp(-0.5 * self.gamma.exp() * squared.clamp_min(0))
        return result


class Restadm(nn.Module):
    """With `use_rbf` off it is the plain Transformer, which is also how it is pre-trained."""

    positions: Tensor

    def __init__(self, architecture: Architecture, embedding: nn.Module | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        d_model = architecture.d_model
        self.use_rbf = True
        self.embed = embedding or nn.Linear(architecture.n_inputs, d_model)
        self.register_buffer("positions", _sinusoids(architecture.n_steps, d_model), persistent=False)
        self.layers = nn.ModuleList(
            EncoderLayer(d_model, architecture.n_heads, architecture.d_feed_forward, architecture.dropout)
            for _ in range(N_LAYERS)
        )
        self.rbf = RbfLayer(d_model, architecture.n_centres)
        self.widen = nn.Linear(architecture.n_centres, d_model)
        if architecture.rbf_path == "gated":
            self.gate = nn.Parameter(torch.full((d_model,), 0.1))
        self.head = nn.Linear(d_model, architecture.n_outputs)

    def forward(self, window: Tensor, newest_only: bool = False) -> tuple[Tensor, Tensor]:
        """(batch, n_steps, n_inputs) -> output (batch, n_steps, n_outputs) and mean RBF similarity (batch, n_steps).

        With `newest_only` both hold one step, and the last layer skips the others.
        """
        hidden = self.latent(window, newest_only)
        similarities = self.rbf(hidden[:, -1:] if newest_only else hidden)
        return self.reconstruct(hidden, newest_only), similarities.mean(-1)

    def reconstruct(self, hidden: Tensor, newest_only: bool = False) -> Tensor:
        """From what `latent` gives to the output."""
        if self.use_rbf:
            widened = self.widen(self.rbf(hidden))
            hidden = hidden + self.gate * widened if self.architecture.rbf_path == "gated" else widened
        output: Tensor = self.head(self._encode(hidden, range(self.architecture.rbf_after, N_LAYERS), newest_only))
        return output

    def latent(self, window: Tensor, newest_only: bool = False) -> Tensor:
        """What the RBF layer sees: (batch, n_steps, d_model)."""
        return self._encode(self.embed(window) + self.positions, range(self.architecture.rbf_after), newest_only)

    def _encode(self, hidden: Tensor, layers: range, newest_only: bool) -> Tensor:
        for index in layers:
            hidden = self.layers[index](hidden, last_only=newest_only and index == N_LAYERS - 1)
        return hidden


def _sinusoids(n_steps: int, d_model: int) -> Tensor:
    """The positional encoding, (n_steps, d_model)."""
    frequencies = torch.exp(torch.arange(0, d_model, 2) * -math.log(10_000) / d_model)
    angles = torch.arange(n_steps)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
