// The serial line to the host: plain or sealed, with its time-outs and its status item.
// docs/arduino.md describes the format, and rig/boards/arduino/sealed_line.py is the other end.
#pragma once

#include "core.h"

namespace link {

void tick();
bool work();
void seal();

}  // namespace link
