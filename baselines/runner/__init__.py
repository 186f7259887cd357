"""Seating policies at games, and each seat's transitions."""
