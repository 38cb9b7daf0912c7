"""Reads a TFLite file into the graph that an ONNX file gives."""
