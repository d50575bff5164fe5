"""From a YAML protocol to one trial's state machine."""
