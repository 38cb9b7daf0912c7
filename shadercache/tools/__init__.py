"""What inspects models and caches. An application needs none of it to run a model."""
