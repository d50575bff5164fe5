"""Benchmarks of reading, analysing and exporting data."""
