// Rig's firmware for the Arduino Mega 2560: a Bpod-compatible state machine on a 100 µs cycle.
//
// Choose Tools > Board > Arduino Mega or Mega 2560, then Upload. The pins and the program's
// entry point are in mega.cpp; every other file is portable and is described in core.h.
