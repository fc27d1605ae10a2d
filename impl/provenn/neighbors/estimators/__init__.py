"""scikit-learn's neighbor estimators, implemented with provenn's exact search."""
