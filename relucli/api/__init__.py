"""The verbs: read, compile, run in onnxruntime, write."""
