"""A retrained room model's thresholds. They are set against the starter, so they cannot creep with each retraining."""

import numpy as np

from vedette_cloud.training.denoiser import DISTURBED, Examples
from vedette_cloud.training.room_thresholds import MIN_THRESHOLD, Scorer
from vedette_models.arrays import Floats
from vedette_models.sensors.scoring import HARM, ODDNESS

# Of the disturbed steps that the starter finds. Harm gets some to spare, since catching less is never better.
HARM_RECALL = 1.02
NOTICE_RECALLS = (0.8, 1.0)  # the least and the most
NOTICE_SHARE = 0.4  # of the spells in which the starter would raise one


def matching_thresholds(
    examples: Examples, new: Scorer, starter: Scorer, new_peaks: Floats, starter_peaks: Floats
) -> list[float]:
    """It is to catch as much harm, and to raise fewer notices as far as lesser faults allow.

    `examples` are fresh disturbances of the site's rooms, and the peaks are those of its undisturbed spells.
    """
    tokens = examples.inputs.astype(np.float32)
    new_scores = new(tokens)
    starter_scores = starter(tokens)

    def at_recall(score: int, share: float) -> float:
        is_disturbed = examples.labels[..., score] == DISTURBED
        if not is_disturbed.any():
            return MIN_THRESHOLD
        recall = np.mean(starter_scores[..., score][is_disturbed] >= 1)
        return float(np.quantile(new_scores[..., score][is_disturbed], max(1 - share * recall, 0)))

    noticed_share = np.mean(starter_peaks[:, ODDNESS] >= 1)
    quiet = np.quantile(new_peaks[:, ODDNESS], 1 - NOTICE_SHARE * noticed_share)
    least_recall, most_recall = NOTICE_RECALLS
    notice = np.clip(quiet, at_recall(ODDNESS, most_recall), at_recall(ODDNESS, least_recall))
    return [max(MIN_THRESHOLD, float(f"{threshold:.3g}")) for threshold in (notice, at_recall(HARM, HARM_RECALL))]
