"""Whether a classifier has learned anything: on rows that it was not trained on, it must beat the commonest class."""

import numpy as np

from vedette_models.arrays import Ints

MIN_GAIN = 0.03  # in the mean recall of the classes
MIN_STANDARD_ERRORS = 2.5  # over what the same answers would get in any order


def lack_of_skill(labels: Ints, predicted: Ints) -> str | None:
    """The reason to refuse it, if any. Every class counts alike, since attacks may be rare."""
    classes, n_rows = np.unique(labels, return_counts=True)
    recalls = np.array([np.mean(predicted[labels == label] == label) for label in classes])
    shares = np.array([np.mean(predicted == label) for label in classes])
    standard_error = np.sqrt((shares * (1 - shares) / n_rows).sum()) / len(classes)
    chance = 1 / len(classes)
    if recalls.mean() > chance + max(MIN_GAIN, MIN_STANDARD_ERRORS * standard_error):
        return None
    return (
        f"the model is no better than always naming the commonest class: on {len(labels):,} rows that it was not "
        f"trained on, it finds {recalls.mean():.0%} of a class on average, where that finds {chance:.0%}. "
        "The columns may not tell the classes apart, or the rows may be too few; for a rare class, try class weights"
    )
