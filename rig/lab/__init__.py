"""A lab: its folder, records and boxes, and the one way to plan and start a session in it."""
