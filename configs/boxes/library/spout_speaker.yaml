format: 1
about: A head-fixed animal with a spout, an air valve and a speaker.

ports: {spout: 1}
inputs: {lick: BNC1}                     # a lick detector, for a spout with no beam
outputs:
  puff: {valve: 2, longest: 0.5 s}
  marker: BNC2                           # to another recorder
speaker: {hifi: {module: 1, serial_number: "20001", attenuation: 30 dB}}   # for quiet tones
