"""The subcommands of `hermesish lab`."""
