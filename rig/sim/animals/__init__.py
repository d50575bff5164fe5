"""What pokes in a simulated box: virtual animals, and scripts of timed pokes."""
