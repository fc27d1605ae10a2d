"""One robustness backend for each kind of model: KNN, tree ensembles and networks."""
