"""RESTADM on the tokens of a series' window. It says how far the newest level is from what it should have read."""

from typing import Literal

import msgspec
import torch
from torch import Tensor, nn

from vedette_models.networks.restadm import Architecture, Restadm, preset
from vedette_models.series.scoring import N_OUTPUTS
from vedette_models.series.tokens import N_INPUTS, Token

D_EMBEDDING_HIDDEN = 96


def window_architecture(name: Literal["edge", "paper"], rbf_after: Literal[1, 2, 3]) -> Architecture:
    architecture = preset(name, n_inputs=N_INPUTS, n_outputs=N_OUTPUTS, n_steps=len(Token))
    if name == "edge":
        architecture = msgspec.structs.replace(architecture, d_model=40, n_heads=2, d_feed_forward=80)
    return msgspec.structs.replace(architecture, rbf_after=rbf_after)


class TokenLinear(nn.Module):
    """Each token is another kind of stretch, and so has weights of its own."""

    def __init__(self, n_tokens: int, n_inputs: int, d_model: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_tokens, n_inputs, d_model) * n_inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(n_tokens, d_model))

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, n_tokens, n_inputs) -> (batch, n_tokens, d_model)."""
        return (tokens.transpose(0, 1) @ self.weight).transpose(0, 1) + self.bias


class WindowNetwork(nn.Module):
    """The RBF layer that scores is each series' own, in series/centres.py. The paper's has a second one inside."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        n_tokens = architecture.n_steps
        embedding = nn.Sequential(
            TokenLinear(n_tokens, architecture.n_inputs, D_EMBEDDING_HIDDEN),
            nn.ReLU(),
            TokenLinear(n_tokens, D_EMBEDDING_HIDDEN, architecture.d_model),
        )
        self.restadm = Restadm(architecture, embedding)
        self.restadm.use_rbf = architecture.rbf_path == "replace"

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, len(Token), N_INPUTS) -> (batch, N_OUTPUTS)."""
        return self.restadm.reconstruct(self.restadm.latent(tokens, newest_only=True), newest_only=True)[:, 0]
