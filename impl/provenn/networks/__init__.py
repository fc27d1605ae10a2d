"""Verification of ONNX networks by PGD, DeepPoly, alpha-CROWN, beta-CROWN and branch and bound."""
