// The portable firmware, as a board layer sees it. It has no heap and touches no hardware.
//
//   from_host -> link (checks frames) -> commands -> loader (checks a description) -> program
//   input levels -> trial (with timers and counters) -> outputs, to_module, to_host
//   to_host -> reports (makes frames) -> take_for_host()
//
// Nothing here interrupts anything else. The layer calls tick() once a cycle, and fills the time
// between with work(), each call of which is short.
#pragma once

#include "board.h"
#include "ring.h"

namespace core {

extern Ring<256> from_host;  // the only thing that an interrupt may write to
extern Ring<256> to_host;
extern Ring<256> to_module;

struct Levels {
  uint8_t lines;  // see LINE_BIT
  uint8_t lights[PORTS];
};

// What the output pins should show after a tick.
extern Levels pins;

// `inputs` has a 1 for each broken beam or high voltage.
void tick(uint8_t inputs);

// A little of the work that can wait. False if there is none.
bool work();

// The bytes for the serial line to the host, one at a time.
bool has_for_host();
uint8_t take_for_host();

void receive_from_module(uint8_t byte);

// In the order of a status item.
enum Fault : uint8_t {
  OVERRUN,
  LOST_BYTE,
  DAMAGED_FRAME,
  REFUSED_DESCRIPTION,
  VALVE_CUT_OFF,
  WATCHDOG_RESET,
  FAULT_KINDS
};

void count(Fault fault, uint16_t times = 1);

}  // namespace core
