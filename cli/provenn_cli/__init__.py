"""The `provenn` command."""
