"""Fitting choice models: likelihoods, the search, comparison and recovery."""
