"""Talking to a board of any make: its profile, its link, finding it, and a trial in its terms."""
