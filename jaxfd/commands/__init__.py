"""The subcommands of `jaxfd`. Each imports slow libraries only once it runs."""
