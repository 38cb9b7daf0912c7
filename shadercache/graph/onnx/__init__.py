"""Reads an ONNX file into a graph, without `import onnx` unless an operator needs its body."""
