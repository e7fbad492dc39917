"""A polarized path tracer, written in Numba."""
