"""Worker pools, in this process, in forks or on Redis, and the messages that they exchange."""
