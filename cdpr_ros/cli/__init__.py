"""The `cdpr` command. Each module adds one subcommand and imports its libraries only when it runs."""
