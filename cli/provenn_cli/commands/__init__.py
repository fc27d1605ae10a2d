"""One subpackage for each subcommand. Its module `command` defines `run_command`."""
