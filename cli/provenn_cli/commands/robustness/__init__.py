"""`provenn robustness`."""
