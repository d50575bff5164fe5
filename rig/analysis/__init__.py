"""Fitting, regression, comparison and reports."""
