"""The `provenn knn` command."""
