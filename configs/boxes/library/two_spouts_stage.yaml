format: 1
about: A head-fixed animal with two spouts on a motor stage, a speaker and a camera.

ports: {left: 1, right: 2}
outputs: {marker: BNC1, camera_trigger: BNC2}   # for a pulse at each frame, add `camera`
speaker: {hifi: {module: 1, serial_number: "20001"}}
programs:
  stage: {serial_number: "20004", baud: 115200, lines: {step: "/1 move abs {}"}}
