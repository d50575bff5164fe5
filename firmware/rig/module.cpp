#include "module.h"

#include <string.h>

#include "trial.h"

namespace module {

Ring<32> received;

namespace {
Message library[256];
uint8_t stored[256 / 8];  // a bit for each message, so that a reset need not visit them all
}  // namespace

void store(uint8_t index, const Message& message) {
  library[index] = message;
  stored[index / 8] |= BIT[index % 8];
}

void reset_library() { memset(stored, 0, sizeof stored); }

NOINLINE void send_stored(uint8_t index) {
  const bool custom = stored[index / 8] & BIT[index % 8];
  const Message& message = pinned(library[index]);
  const uint8_t length = custom ? message.length : 1;
  if (length > core::to_module.room()) {
    core::count(core::LOST_BYTE, length);
  } else if (length) {
    custom ? core::to_module.push(message.bytes, length) : core::to_module.push(index);
  }
}

}  // namespace module

void core::receive_from_module(uint8_t byte) {
  if (!trial::running()) return;  // the next start would drop it
  if (module::received.room()) {
    module::received.push(byte);
  } else {
    count(LOST_BYTE);
  }
}
