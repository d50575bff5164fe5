// Who may write an output (docs/wire-protocol.md §7.4 to §7.7), and the limit on open valves.
#pragma once

#include "core.h"

namespace outputs {

constexpr uint16_t VALVE_LIMIT_MS = 2500;
constexpr uint8_t VALVE_REST_MS = 10;  // a valve told to close for less may not have closed

// A state's levels, for every output that is not held.
void write_state(const core::Levels& levels);

// For timers and `O`. An index that is no line or light does nothing.
void write(uint8_t index, uint8_t value, bool hold);

void enable_valves(bool enabled);
void choose_sync(uint8_t index, uint8_t mode);

void begin_trial();
void mark_transition();
void end_trial();

// Works out core::pins. It runs every cycle, whatever else does or does not.
void tick();

}  // namespace outputs
