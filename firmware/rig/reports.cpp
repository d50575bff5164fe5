// A frame is made a byte at a time as the line takes it, so it costs a tick nothing. That is why
// it is escaped and not COBS-coded, which has to look ahead.
#include "reports.h"

#include "crc32.h"

using core::to_host;

namespace reports {
namespace {

constexpr uint8_t FLAG = 0x7E, ESCAPE = 0x7D, ESCAPED_BIT = 0x20, DISCOVERY_BYTE = 0xDE;
constexpr uint8_t MAX_PAYLOAD = 64;
constexpr uint16_t HELD_BYTES = 512;

// What is sent next.
enum Step : uint8_t {
  PLAIN,
  BETWEEN_FRAMES,
  POSITION_LOW,
  POSITION_HIGH,
  PAYLOAD,
  CHECKSUM,
  CLOSING_FLAG = CHECKSUM + 4
};
uint8_t step;

uint8_t held[HELD_BYTES];  // the last of the stream
uint16_t end;              // how much of the stream has been sent at least once
uint16_t position;         // of the next byte to send
uint16_t rewind_to;
bool rewind_wanted, announcement_owed;

uint8_t payload_left;
uint8_t escaped;  // the byte that follows an ESCAPE, or 0
uint32_t crc;

INLINE bool stream_waits() { return position != end || !to_host.empty(); }

INLINE uint8_t open_frame() {
  if (announcement_owed) {
    announcement_owed = false;
    return DISCOVERY_BYTE;
  }
  if (rewind_wanted) position = rewind_to;
  rewind_wanted = false;
  crc = crc32::START;
  payload_left = MAX_PAYLOAD;
  step = POSITION_LOW;
  return FLAG;
}

INLINE uint8_t next_of_payload() {
  uint8_t& place = held[position % HELD_BYTES];
  if (position++ == end) {
    place = to_host.pop();
    end = position;
  }
  // A frame also ends for a rewind, before more of what is held can be overwritten.
  if (!--payload_left || rewind_wanted || !stream_waits()) step = CHECKSUM;
  return place;
}

INLINE uint8_t next_inside_frame() {
  uint8_t byte;
  if (step >= CHECKSUM) {
    byte = ~crc;
    crc >>= 8;
    ++step;
    return byte;
  }
  if (step == PAYLOAD) {
    byte = next_of_payload();
  } else {
    byte = step++ == POSITION_LOW ? position : position >> 8;
  }
  crc = crc32::add(crc, byte);
  return byte;
}

}  // namespace

void seal() {
  step = BETWEEN_FRAMES;
  position = end = 0;
}

void unseal() {
  step = PLAIN;
  position = end;
  escaped = 0;
  rewind_wanted = announcement_owed = false;
}

void rewind(uint16_t to) {
  // The frame under way may yet take one more byte.
  const uint16_t behind = end - to;
  if (step == PLAIN || !behind || behind >= HELD_BYTES) return;
  rewind_to = to;
  rewind_wanted = true;
}

void announce() {
  if (step != PLAIN) {
    announcement_owed = true;
  } else if (to_host.room()) {
    to_host.push(DISCOVERY_BYTE);
  }
}

}  // namespace reports

bool core::has_for_host() {
  using namespace reports;
  return step > BETWEEN_FRAMES || stream_waits() || rewind_wanted || announcement_owed;
}

uint8_t core::take_for_host() {
  using namespace reports;
  if (step == PLAIN) return to_host.pop();
  if (step == BETWEEN_FRAMES) return open_frame();
  if (const uint8_t byte = escaped) {
    escaped = 0;
    return byte;
  }
  if (step == CLOSING_FLAG) {
    step = BETWEEN_FRAMES;
    return FLAG;
  }
  const uint8_t byte = next_inside_frame();
  if (byte != FLAG && byte != ESCAPE && byte != DISCOVERY_BYTE) return byte;
  escaped = byte ^ ESCAPED_BIT;
  return ESCAPE;
}
