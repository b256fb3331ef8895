"""ONNX files: reading any feed-forward graph, writing ours, and running both."""
