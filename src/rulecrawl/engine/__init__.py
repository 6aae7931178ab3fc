"""The owner: the one process that leases missions out and commits their outcomes."""
