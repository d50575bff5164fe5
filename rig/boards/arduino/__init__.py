"""What Rig's Arduino firmware adds to the Bpod protocol: the sealed line, and flashing."""
