"""Carries leases and outcomes between the owner and its workers, over pipes or Redis."""
