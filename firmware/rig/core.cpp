// One cycle, and the order in which waiting work is done.
#include "core.h"

#include "commands.h"
#include "link.h"
#include "outputs.h"
#include "trial.h"

namespace core {

Ring<256> from_host;
Ring<256> to_host;
Ring<256> to_module;

namespace {
constexpr uint8_t ROOM_TO_READ_INPUTS = trial::MOST_BYTES_PER_TICK + 40;
uint8_t inputs_read;
}  // namespace

// The host follows the trial by its events, so the trial must never act on one that it cannot
// report. When the line falls behind, inputs are read less often, so that a chattering beam
// cannot stretch a valve's time. If the trial's own events fill it, they too come late.
void tick(uint8_t inputs) {
  const uint8_t room = to_host.room();
  if (room >= ROOM_TO_READ_INPUTS) {
    inputs_read = inputs;
  } else {
    count(OVERRUN);
  }
  if (room >= trial::MOST_BYTES_PER_TICK) {
    trial::tick(inputs_read);
    commands::allow_another();
  } else {
    trial::skip_tick();
  }
  outputs::tick();
  link::tick();
}

bool work() { return link::work(); }

}  // namespace core
