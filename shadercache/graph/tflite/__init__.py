"""Reads a TFLite file into the graph that an ONNX file gives."""

from shadercache.graph.tflite.reader import read_tflite

__all__ = ["read_tflite"]
