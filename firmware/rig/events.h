// The events of the present cycle, in the order in which they are reported and acted on.
#pragma once

#include "board.h"

namespace events {

// A timer can end and start on a state's entry, and then start, end and start again in the tick.
constexpr uint8_t MOST = 5 * TIMERS + CONDITIONS + DIGITAL_INPUTS + 2 + COUNTERS + 1;

extern uint8_t list[MOST];
extern uint8_t count;

INLINE void add(uint8_t code) { list[count++] = code; }

}  // namespace events
