format: 1
about: A head-fixed animal with a spout, an air valve, a dummy valve, a sound card and photometry.
board: r2plus-v23

ports: {spout: 1}
outputs:
  puff: {valve: 2, longest: 0.5 s}
  dummy: {valve: 3, longest: 0.5 s}      # it only clicks
  trigger: BNC1
speaker: {sound_card: {}}                # the system's default; name yours under `device`
devices:                                 # the photometer and the running wheel each give a voltage
  recorder: {flex: {rate: 100 Hz, inputs: {photometry: 1, running: 2}}}
