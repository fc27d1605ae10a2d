"""`provenn capacity`."""
