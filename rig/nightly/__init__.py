"""Cohorts of virtual mice through a curriculum, held to written expectations (docs/nightly.md)."""
