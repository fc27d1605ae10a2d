"""`provenn prove`: its options, their validation, and its reports."""
