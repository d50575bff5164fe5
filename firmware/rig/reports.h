// All that goes to the host: as it is on a plain line, and in checked frames on a sealed one.
// docs/arduino.md describes the format, and rig/boards/arduino/reports.py is the other end.
#pragma once

#include "core.h"

namespace reports {

void seal();
void unseal();

// Send everything again from this position in the stream, if it is still held.
void rewind(uint16_t position);

// Send a discovery byte, which is never framed.
void announce();

}  // namespace reports
