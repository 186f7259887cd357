"""Exact answers for small games without chance: best responses, and equilibria."""
