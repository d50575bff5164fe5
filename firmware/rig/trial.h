// Running trials, one after another (docs/wire-protocol.md §6 to §8).
#pragma once

#include "events.h"
#include "program.h"

namespace trial {

// An event frame, an end packet and an acknowledgement.
constexpr uint8_t MOST_BYTES_PER_TICK = 6 + events::MOST + 19 + 1;

void tick(uint8_t inputs);
void skip_tick();

bool running();
bool start_time_owed();

// Where the next description goes. It replaces any that is queued, and never the one running.
Program& begin_description(bool run_asap);
void end_description(bool valid);

// These two take effect in the next tick.
void request_start();
void request_end();

void reset_clock();
void share_serial_events(uint8_t module, uint8_t soft_codes);
void send_soft_code(uint8_t code);

// Inputs are given as bits of a byte of levels.
void enable_inputs(uint8_t bits);
void latch(uint8_t bit, bool pin_level);
bool read_input(uint8_t bit);

}  // namespace trial
