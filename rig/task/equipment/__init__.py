"""What a whole task asks of its devices: needs for each trial, actions, and the bytes for them."""
