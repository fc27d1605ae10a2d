"""The intermediate verification language: typed variables, a heap, exceptions and structured control flow."""
