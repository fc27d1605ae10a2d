"""The interval and box domains, and their transformers for networks and decision trees."""
