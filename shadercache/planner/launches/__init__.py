"""One module for each family of kernels: tensors in, launches on the tape, a tensor out."""

LOOP_LIMIT = 32_768
"""Mesa 22 silently ends a thread's loops after 65,535 iterations in all, so long work is split."""
