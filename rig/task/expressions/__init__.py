"""The expression language: syntax, units, operators, and the table of functions."""
