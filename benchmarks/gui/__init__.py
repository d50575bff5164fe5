"""The benchmark of the window, with a room full of boxes."""
