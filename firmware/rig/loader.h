// Reads the body of a description (docs/wire-protocol.md §5) into a Program as it arrives.
// Every index is checked here, so that a tick need check none.
#pragma once

#include "program.h"

namespace loader {

void begin(Program& program, bool back_allowed);

// Whether feed() may be called. If not, advance() moves one field on.
bool ready();
void advance();
void feed(uint8_t byte);

// Once ready(): whether the bytes fed so far are exactly one description that fits the board.
bool valid();

}  // namespace loader
