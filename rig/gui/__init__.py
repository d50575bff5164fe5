"""The experimenter's window. It watches journals and sends commands, and holds no rules."""
