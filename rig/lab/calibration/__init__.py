"""Valve calibrations: their curves on record, measuring them, and importing them."""
