"""Previews and the results view of the studio."""
