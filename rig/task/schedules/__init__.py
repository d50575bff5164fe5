"""The entries under `session`, `trial` and `carry`, which give each trial its values."""
