"""Features, networks, bundles and scoring, shared by the gateway and the cloud."""

import os

# ONNX Runtime reports usage to its maker unless this is set before it loads. Nothing may leave a gateway unasked.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
