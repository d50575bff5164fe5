"""The VI task with Rig, pybpod-api and bpod-core on an emulated board: see __main__.py."""
