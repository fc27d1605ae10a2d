"""Local robustness to L-infinity perturbations of the input: the implementation of `provenn.robustness`."""
