"""Decides what a pass may change: data is removed or blanked only on evidence."""
