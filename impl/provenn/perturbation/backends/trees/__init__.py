"""Robustness of decision trees, forests and boosted trees."""
