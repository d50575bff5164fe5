"""Modules that hold valves, which neither a trial's end nor a stop closes."""
