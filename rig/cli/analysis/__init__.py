"""The commands that fit, compare, simulate and report."""
