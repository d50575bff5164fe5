"""Talking to a Bpod: boards, state machines, the wire format, the driver and the serial link."""
