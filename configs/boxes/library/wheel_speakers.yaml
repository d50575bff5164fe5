format: 1
about: A head-fixed animal with one spout, a wheel, and a speaker at each ear.

ports: {spout: 1}
speaker: {hifi: {module: 1, serial_number: "20001"}}
wheel: {encoder: {module: 2, serial_number: "20002"}}
