"""Turns a torch module into a bundle, and a bundle's weights back into a module."""

import logging
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle, Manifest
from vedette_models.bundles.runtime import Network, agree
from vedette_models.errors import BundleError

CHECKED_BATCH_SIZES = (1, 2, 7, 64)
N_TEST_VECTORS = 7


def export_bundle(module: nn.Module, rows: Floats, manifest: Manifest, start: Bundle | None = None) -> Bundle:
    """`module` takes one tensor like `rows` and returns a tensor or a tuple of them.

    If it was trained on from `start` and has its architecture, it gets that one's graph. Tracing takes seconds.
    """
    module = module.cpu().eval()
    rows = rows[np.arange(max(CHECKED_BATCH_SIZES)) % len(rows)]  # repeated if there are too few
    vectors = rows[:N_TEST_VECTORS]
    is_alike = start is not None and start.manifest.architecture == manifest.architecture
    graph = _with_weights(start, module) if start and is_alike else _to_onnx(module, vectors)
    bundle = Bundle(manifest, graph, vectors, _run(module, vectors))
    network = Network(bundle)
    for size in CHECKED_BATCH_SIZES:
        if not agree(network(rows[:size]), _run(module, rows[:size])):
            raise BundleError(f"the exported network differs from torch at batch size {size}")
    return bundle


def weights_of(bundle: Bundle) -> dict[str, torch.Tensor]:
    weights = onnx.load_from_string(bundle.network).graph.initializer
    return {weight.name: torch.tensor(onnx.numpy_helper.to_array(weight)) for weight in weights}


def load_weights(module: nn.Module, bundle: Bundle) -> int:
    """Copies in each weight whose name and shape match, and returns how many did."""
    own = module.state_dict()
    matching = {
        name: weight for name, weight in weights_of(bundle).items() if name in own and weight.shape == own[name].shape
    }
    module.load_state_dict(matching, strict=False)
    return len(matching)


def _with_weights(start: Bundle, module: nn.Module) -> bytes:
    model = onnx.load_from_string(start.network)
    weights = module.state_dict()
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name].numpy(), stored.name))
    content: bytes = model.SerializeToString()
    return content


def _to_onnx(module: nn.Module, rows: Floats) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, the weights keep their names for `load_weights`. ONNX Runtime optimises as it loads.
        program = torch.onnx.export(
            module, (torch.from_numpy(rows),), dynamic_shapes=({0: "batch"},), optimize=False, verbose=False
        )
    assert program is not None
    model = program.model_proto
    _strip_traces(model)
    content: bytes = model.SerializeToString()
    return content


def _strip_traces(model: onnx.ModelProto) -> None:
    """The exporter notes stack traces, which hold paths on the training machine."""
    graph = model.graph
    function_nodes = [node for function in model.functions for node in function.node]
    values = [*graph.value_info, *graph.input, *graph.output, *graph.initializer]
    for part in (graph, *graph.node, *function_nodes, *values):
        part.ClearField("metadata_props")


def _run(module: nn.Module, rows: Floats) -> list[Floats]:
    with torch.no_grad():
        outputs = module(torch.from_numpy(rows))
    if not isinstance(outputs, tuple):
        outputs = (outputs,)
    return [output.numpy() for output in outputs]
