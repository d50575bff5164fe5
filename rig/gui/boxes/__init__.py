"""The page of boxes: wiring, flushing, calibration and the self-test."""
