"""What a protocol asks of a box's devices: its sounds, its thresholds and its states' cues."""
