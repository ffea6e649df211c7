"""The optimisation loop for a fixed number of updates."""

import sys
import time
from collections.abc import Callable

import torch
from rich.console import Console
from rich.progress import Progress, TextColumn
from torch import Tensor, nn

from vedette_models.arrays import Floats

LOG_EVERY_S = 20
MAX_GRADIENT_NORM = 2.0
WARM_UP_PARTS = 20  # the rate rises over the first of this many parts of a run
N_LOSSES_SHOWN = 50  # the progress bar shows their mean


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def optimise(
    module: nn.Module, next_loss: Callable[[], Tensor], *, n_updates: int, rate: float, title: str, anneal: bool = True
) -> float:
    """Minimises `next_loss`, which draws a batch at each call. Returns the mean loss of the last tenth."""
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=0.01 if anneal else 0, fused=True)
    module.train()
    losses = []
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[loss]}"))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        reported_s = time.monotonic()
        task = progress.add_task(title, total=n_updates, loss="")
        for update in range(n_updates):
            if anneal:
                rising = WARM_UP_PARTS * (update + 1) / n_updates
                falling = 1 - update / n_updates
                optimiser.param_groups[0]["lr"] = rate * min(rising, falling)
            loss = next_loss()
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(module.parameters(), MAX_GRADIENT_NORM)
            optimiser.step()
            losses.append(loss.item())
            recent = losses[-N_LOSSES_SHOWN:]
            loss_text = f"loss {sum(recent) / len(recent):.4f}"
            progress.update(task, advance=1, loss=loss_text)
            if not console.is_terminal and time.monotonic() - reported_s > LOG_EVERY_S:  # a log file gets lines
                reported_s = time.monotonic()
                print(f"{title}: {(update + 1) / n_updates:.0%}, {loss_text}", file=sys.stderr, flush=True)
    module.eval()
    last_tenth = losses[-max(1, n_updates // 10) :]
    return sum(last_tenth) / len(last_tenth)


def run_module(module: nn.Module, rows: Floats, batch_size: int = 512) -> list[Floats]:
    """As ONNX Runtime would run it."""
    module.eval()
    device = next(module.parameters()).device
    with torch.no_grad():
        starts = range(0, len(rows), batch_size)
        parts = [module(torch.tensor(rows[start : start + batch_size], device=device)) for start in starts]
    return [torch.cat(output).cpu().numpy() for output in zip(*parts, strict=True)]
