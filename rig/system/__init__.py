"""What differs between operating systems: signals, sleep, private files and the desktop."""
