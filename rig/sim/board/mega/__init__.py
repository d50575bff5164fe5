"""What a simulated Arduino Mega has that a Bpod does not: its end of the sealed line."""
