"""The Bpod protocol, which every board speaks: the codec, the handshake and the driver."""
