// The module port: its library of messages, and the bytes that it has sent.
#pragma once

#include "core.h"

namespace module {

extern Ring<32> received;

struct Message {
  uint8_t length;
  uint8_t bytes[MESSAGE_BYTES];
};

void store(uint8_t index, const Message& message);
void reset_library();
void send_stored(uint8_t index);

}  // namespace module
