"""Decoding a wire trace, and holding it against the simulated board (docs/wire-trace.md)."""
