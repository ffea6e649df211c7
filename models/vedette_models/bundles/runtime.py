"""Runs a bundle's network in ONNX Runtime."""

import numpy as np
import onnxruntime

from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError

TOLERANCE = 1e-3  # relative and absolute, between torch and ONNX Runtime on any processor
SLOW_FUSIONS = ["SkipLayerNormFusion"]  # its CPU kernel is slower than the two that it replaces
ROWS_PER_CALL = 64  # larger calls gain nothing and keep their memory


class Network:
    """A loaded network that has reproduced its bundle's test vectors."""

    def __init__(self, bundle: Bundle) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # fatal only; errors are raised as well
        self.row_shape = bundle.test_inputs.shape[1:]
        try:
            self._session = onnxruntime.InferenceSession(
                bundle.network, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
            )
            self._input = self._session.get_inputs()[0].name
            outputs = self(bundle.test_inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise BundleError(f"the bundle's network does not run: {str(error).splitlines()[0]}") from error
        if not agree(outputs, bundle.test_outputs):
            raise BundleError("the bundle's network fails its own test vectors")

    def __call__(self, rows: Floats) -> list[Floats]:
        """(n_rows, *row_shape) -> one array for each output, each (n_rows, ...)."""
        if rows.shape[1:] != self.row_shape:
            raise BundleError(f"the network takes rows of shape {self.row_shape}, not {rows.shape[1:]}")
        parts: list[list[Floats]] = [
            self._session.run(None, {self._input: rows[start : start + ROWS_PER_CALL]})
            for start in range(0, len(rows), ROWS_PER_CALL)
        ]
        if len(parts) == 1:
            return parts[0]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]


def agree(outputs: list[Floats], references: list[Floats]) -> bool:
    if len(outputs) != len(references):
        return False
    return all(
        output.shape == reference.shape and np.allclose(output, reference, rtol=TOLERANCE, atol=TOLERANCE)
        for output, reference in zip(outputs, references, strict=True)
    )
