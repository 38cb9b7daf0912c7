"""Run neural networks on the GPU with no first-run freeze."""
