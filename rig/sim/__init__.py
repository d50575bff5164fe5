"""A simulated Bpod, the box around it and the animals in it."""
