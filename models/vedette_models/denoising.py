"""RESTADM's score, which rooms and machines share."""

from collections.abc import Callable, Sequence

from vedette_models.arrays import Floats

MIN_DISSIMILARITY = 0.1  # a step that looks familiar still counts if its error is large

Reconstruct = Callable[[Floats], Sequence[Floats]]  # tokens -> their errors, and their similarity to the RBF centres


def restadm_scores(errors: Floats, similarity: Floats, similarity_range: tuple[float, float]) -> Floats:
    """Reconstruction error (n, n_tokens, n_scores) x dissimilarity (n, n_tokens)."""
    lowest, highest = similarity_range
    dissimilarity = ((highest - similarity) / max(highest - lowest, 1e-6)).clip(MIN_DISSIMILARITY, 1)
    scores: Floats = errors * dissimilarity[..., None]
    return scores
