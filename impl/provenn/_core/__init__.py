"""Infrastructure that every layer shares: validation, files, deadlines, plotting and parallelism."""
