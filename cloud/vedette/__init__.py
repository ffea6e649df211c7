"""RESTADM and the FT-Transformer for your own tables.

model = vedette.fit(frame)  # ordinary rows
model.score(frame)
vedette.FTTransformer().fit(rows, classes).save("flows.bundle")
vedette.load("flows.bundle").predict(rows)
"""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vedette.classifier import Classifier
from vedette.model import Model, fit
from vedette_models.bundles.file import load_bundle
from vedette_models.errors import VedetteError

if TYPE_CHECKING:
    from vedette.detector import Detector as Detector
    from vedette.ft_transformer import FTTransformer as FTTransformer

__all__ = ["Classifier", "Model", "VedetteError", "fit", "load"]
_ESTIMATORS = {"Detector": "vedette.detector", "FTTransformer": "vedette.ft_transformer"}


def load(path: str | PathLike[str]) -> Model | Classifier:
    """A machine's model or a classifier, from `save` or from `vedette train`. Neither needs torch."""
    bundle = load_bundle(Path(path))
    return Classifier(bundle) if bundle.manifest.kind == "traffic" else Model(bundle)


def __getattr__(name: str) -> Any:
    """The estimators need libraries that the base install lacks."""
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'vedette' has no attribute {name!r}")
    try:
        return getattr(import_module(_ESTIMATORS[name]), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"{name} needs {error.name}; in the checkout, run: pip install '.[cloud]'") from error
