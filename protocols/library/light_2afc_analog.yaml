# After FlexIOAnalogLight2AFC, by Sanworks: github.com/sanworks/Bpod_Gen2, Examples/Protocols/Light.
format: 1
extends: light_2afc
about: Hold the centre, then choose the lit side, while a voltage is recorded.
defaults: {box: three_ports_flex}

# The box records `signal` for the whole session. These crossings are saved as events, and steer
# nothing. They take turns: each can come again only after the other.
watch: [signal.above(4 V), signal.below(1 V)]
