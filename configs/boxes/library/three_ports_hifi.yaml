format: 1
about: Three nose ports, a HiFi module, and a line that marks the stimulus for a recorder.

ports: {left: 1, center: 2, right: 3}
outputs: {marker: BNC1}
speaker: {hifi: {module: 1, serial_number: "1001"}}     # put yours here, from `rig ports`
