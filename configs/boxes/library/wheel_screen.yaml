format: 1
about: A head-fixed animal with one spout, a wheel, a screen and a sound card.

ports: {spout: 1}
speaker: {sound_card: {}}                # the system's default; name yours under `device`
wheel: {encoder: {module: 1, serial_number: "20002", forward: screen}}
programs:
  screen: {osc: 7110}                    # draws the Gabor, and moves it as it hears of the wheel
