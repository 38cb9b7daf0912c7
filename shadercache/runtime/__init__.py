"""Models: loading them, compiling them ahead of time, and running them."""
