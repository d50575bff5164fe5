"""The concerns that stand about animals, and the dialogs that care for one animal or many."""
