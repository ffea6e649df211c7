"""RESTADM as a denoiser of a machine's channels."""

from torch import Tensor, nn

from vedette_models.networks.restadm import Architecture, Restadm


class MachineNetwork(nn.Module):
    """As for rooms, the tokens are channels with no position, and the output is the share of each to take away."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.restadm = Restadm(architecture)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, n_channels, N_INPUTS) -> share (batch, n_channels, 1), similarity (batch, n_channels)."""
        logits, similarity = self.restadm(tokens)
        return logits.sigmoid(), similarity
