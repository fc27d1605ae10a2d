"""`provenn certify`."""
