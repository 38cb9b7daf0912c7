"""Entries that travel between machines: in a bundle, or through a remote."""
