"""The colony as people manage it: their sheets, their remarks, and how training goes."""
