"""Lowers an ONNX graph to a `Network` of neurons."""
