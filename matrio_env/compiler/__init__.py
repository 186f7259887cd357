"""All that touches Numba's internals: the decorators, the cache and the primitives."""
