"""Benchmarks of one box: its board, its devices and their faults."""
