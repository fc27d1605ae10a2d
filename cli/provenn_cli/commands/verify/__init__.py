"""`provenn verify`."""
