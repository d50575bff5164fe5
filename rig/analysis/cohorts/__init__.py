"""Fits to the parts of a cohort: sorting sessions into parts, and fitting them apart or jointly."""
