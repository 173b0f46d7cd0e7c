"""Changes to Numba's compiler that halve the compile time of textsom's own kernels.

They use Numba's private modules, so `compilation.py` applies them only to the tested version.
"""
