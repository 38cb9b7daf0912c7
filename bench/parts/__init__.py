"""The parts of the benchmark. Each makes comparisons, which measure nothing until they are run."""
