"""The acceptance test of a board, and the file that it leaves (docs/new-board.md)."""
