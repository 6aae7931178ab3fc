"""Memory with a long queue."""
