"""The loops of the verifier, compiled by Numba.

| Method | Module |
|---|---|
| Interval bound propagation (IBP) | `intervals` |
| DeepPoly and CROWN: linear relaxation of an activation | `activation` |
| DeepPoly and CROWN: back-substitution (backward bound propagation) | `back_substitution` |
| DeepPoly and CROWN: bounds on intermediate neurons | `deeppoly` |
| alpha-CROWN (optimized slopes) and beta-CROWN (split multipliers) | `bound_optimization` |
| Branch and bound on inputs and neurons | `branch_and_bound`, `branching` |
| Projected gradient descent (PGD) | `attack` |
"""
