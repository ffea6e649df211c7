"""RESTADM as a denoiser of room features."""

from torch import Tensor, nn

from vedette_models.networks.restadm import Architecture, Restadm
from vedette_models.sensors.layout import N_VIEWS


class RoomNetwork(nn.Module):
    """Reconstructs the newest step as it would have been undisturbed.

    The output is the share of each feature to take away. So a small network need not learn to copy its input,
    and the error falls on the signals that are at fault.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.restadm = Restadm(architecture)

    def logits(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, n_steps, n_inputs) -> the shares' logits (batch, n_outputs) and similarity (batch,)."""
        logits, similarity = self.restadm(window, newest_only=True)
        return logits[:, 0], similarity[:, 0]

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, n_steps, n_inputs) -> squared reconstruction error (batch, n_signals) and similarity (batch,)."""
        logits, similarity = self.logits(window)
        n_outputs = logits.shape[1]
        removed = window[:, -1, :n_outputs] * logits.sigmoid()
        return removed.square().reshape(-1, N_VIEWS, n_outputs // N_VIEWS).sum(1), similarity
