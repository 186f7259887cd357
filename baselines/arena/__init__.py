"""Measuring policies against each other: matches and leagues."""
