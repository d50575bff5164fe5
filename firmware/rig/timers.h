// Global timers and counters (docs/wire-protocol.md §7.3, §7.5). Sets of them are bit masks.
#pragma once

#include "program.h"

namespace trial {
extern const Program* program;
extern uint32_t now;  // the trial time, in cycles
}  // namespace trial

namespace timers {

extern uint8_t on;

void trigger(uint8_t mask);
void cancel(uint8_t mask);
void tick();
void plan();  // in a quiet cycle, to spare later ticks from looking at every timer
void stop_all();

}  // namespace timers

namespace counters {

void reset(uint8_t index);
void reset_all();
void tick();

}  // namespace counters
