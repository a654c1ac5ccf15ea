"""Pure tensor functions, batched over their leading dimensions, for CPU and CUDA alike."""
