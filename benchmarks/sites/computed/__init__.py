"""Sites that need more than files: many hosts, latency, or too many pages for a disk."""
