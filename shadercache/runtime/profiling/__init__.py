"""Measures one inference. Loading and running import none of this."""
