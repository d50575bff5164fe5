"""The room: its tiles, one box in full, and starting and steering sessions."""
