"""The lab folder: subjects, curriculum, calibration, water, and nightly cohorts."""
