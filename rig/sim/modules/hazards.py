"""The ways in which a host can make a module go wrong without being told."""

HAZARDS = {
    "unknown-command": "a byte was dropped, as no command on that link",
    "half-command": "a command waited over 1 ms for its next byte on the line",
    "probe-completes-command": "the probe was taken as the rest of a half-sent command",
    "list-timed-out": "a list stopped coming, and stale values were used",
    "out-of-range": "a number lay outside the module's tables",
    "never-send": "a factory test, memory test or card format was asked for",
    # HiFi
    "unsupported-rate": "the sample rate is not one of the four that work",
    "load-stalls": "a sound's samples stopped coming, so later ones run as commands",
    "load-empty": "a load of no frames left USB deaf until power-off",
    "failed-load-pushed": "a sound whose load failed was pushed",
    "push-lost": "a push from the line came while the module was busy",
    "line-command-lost": "a byte from the line came while the module was busy",
    "push-while-playing": "the playing slot was pushed, which splices two sounds",
    "play-empty": "a slot or wave with nothing in it was played",
    "card-starved": "a sound outran the reading of the card",
    "block-repeated": "a long sound repeats its first block, after a play during a load",
    "short-loop-blocks-load": "a loop shorter than a card read kept USB waiting",
    "slots-overlap": "a sound of over 5,760,000 bytes runs into its neighbour",
    "stop-then-play": "a stop and a play in one frame killed the new sound",
    "envelope-not-loaded": "a sound was faded by an envelope that was never loaded",
    "leftover-fade": "a sound began in a fade although the envelope is off",
    "endless-loop": "a loop with no duration was played, which would outlive the host",
    # Encoder
    "records-overflow": "over 142 positions were held back, which overwrites the module's memory",
    "wrap-loses-counts": "the position wrapped by a rule that loses counts",
    "wrap-mutes-thresholds": "armed thresholds cannot fire, because the position wrapped",
    "armed-beyond-threshold": "a threshold was armed with the wheel already past it",
    # WavePlayer
    "load-stalls-playback": "hardware 1 was loaded while it played",
    "load-over-playing": "the playing wave was loaded over",
    "stop-misses-start": "a stop came too soon after a trigger to cancel it",
    "too-fast": "the sample rate is more than the module can keep up",
    # Analog input
    "stray-byte": "a USB byte other than D5 repeated the last command",
    "samples-lost": "samples were lost while a command waited for its bytes",
    # Flex I/O
    "threshold-codes": "a threshold's event code is not that of its own channel",
    "switches-linger": "a state armed or disarmed thresholds as an earlier trial had asked",
}
