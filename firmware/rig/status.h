// The counts of what has gone wrong, and the item that carries them to the host in sealed mode.
#pragma once

#include "core.h"

namespace status {

void owe();      // send one soon, with whatever else has happened by then
void hurry();    // send one now
void restart();  // count afresh, for a new host

void tick();
bool due();

// Send the item that is due. False if it has to wait.
bool work(uint8_t next_frame, bool resend_wanted);

}  // namespace status
