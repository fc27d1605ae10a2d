"""Parsers for the ONNX and VNN-LIB formats."""
