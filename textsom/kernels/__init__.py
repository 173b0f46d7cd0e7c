"""Infrastructure for Numba kernels: compilation, the disk cache, threads, SIMD, string arrays."""
