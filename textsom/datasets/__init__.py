"""Generators of synthetic sample data."""
