"""A simulated Bpod at byte level. It shares no logic with the driver, so each checks the other."""
