"""Crawls unlike the shop: other transports, sizes and interfaces."""
