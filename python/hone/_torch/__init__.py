"""PyTorch's graphs of ATen operators, as ONNX models for Hone."""
