"""Saved models as ONNX. The graphs are written out, since training takes shortcuts that ONNX lacks."""
