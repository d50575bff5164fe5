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

void tick(uint8_t inputs) {
  if (to_host.room() >= trial::MOST_BYTES_PER_TICK) {
    trial::tick(inputs);
    commands::allow_another();
  } else {
    // The host follows the trial by its events, so the trial must not act on one that it cannot
    // report. Time runs on, and whatever fell due is acted on once the line has caught up.
    trial::skip_tick();
    count(OVERRUN);
  }
  outputs::tick();
  link::tick();
}

bool work() { return link::work(); }

}  // namespace core
