"""Files in and out. The only package that imports onnx or onnxruntime."""
