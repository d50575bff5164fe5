// The host's commands (docs/wire-protocol.md §4), read a byte at a time so that none can stall a
// cycle. As on a Bpod, at most one takes effect in each cycle.
#pragma once

#include "core.h"

namespace commands {

enum Readiness : uint8_t {
  READY,    // feed() may be called
  WORKED,   // it had work of its own to do first; ask again
  WAITING,  // for the next tick, or for room to send
};

Readiness prepare();
void feed(uint8_t byte);
void allow_another();

bool half_read();
void abandon();  // a half-read command

// From power-on to a handshake, and after `Z`.
bool discoverable();

}  // namespace commands
