"""The driver of each player, and in `playing.py` what they share. These load numpy."""
