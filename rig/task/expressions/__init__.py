"""The expression language: syntax, units, operators, and the table of functions.

A new function is one entry in `functions.FUNCTIONS`. Random draws are written in `draws`, and
functions of earlier trials in `history`.
"""
