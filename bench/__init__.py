"""The benchmark: `python -m bench --help`."""

import os

# ONNX Runtime reads this as it is imported, here and in every process that this one starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
