#include "link.h"

#include "commands.h"
#include "crc32.h"
#include "reports.h"
#include "status.h"
#include "trial.h"

using core::from_host;

namespace link {
namespace {

constexpr uint8_t MAX_PAYLOAD = 120;
constexpr uint8_t CHECKSUM_BYTES = 4;
constexpr uint8_t UNSEALING_ZEROS = 32;

constexpr uint16_t END_OF_BURST = 5;  // cycles of silence
constexpr uint16_t FRAME_TIME_OUT = milliseconds(20);
constexpr uint16_t COMMAND_TIME_OUT = milliseconds(500);
constexpr uint16_t DISCOVERY_PERIOD = milliseconds(101);

// The board wakes LOCKED, because it may have been reset under a host that is still sending
// frames, whose bytes would otherwise be taken for plain commands.
enum Mode : uint8_t { LOCKED, PLAIN, SEALED };
Mode mode;

uint16_t silence;  // in cycles
uint16_t since_discovery;
bool chores_due;
uint8_t zeros;

// The frame being decoded: its number, its payload and its checksum.
uint8_t frame[1 + MAX_PAYLOAD + CHECKSUM_BYTES];
uint8_t length;
uint32_t crc = crc32::START;
uint8_t block_code;  // COBS: the code byte of the present block, or 0 between frames
uint8_t block_left;
bool too_long;

// The part of a good frame that has yet to be read as commands.
uint8_t payload_at, payload_end;

uint8_t expected;
bool answer_owed, resend_wanted;

void forget_frame() {
  length = block_code = block_left = 0;
  too_long = false;
  crc = crc32::START;
}

NOINLINE void end_frame(bool delimited) {
  const bool intact = delimited && !too_long && !block_left && length > CHECKSUM_BYTES &&
                      crc == crc32::INTACT;
  if (mode == SEALED) {
    const int8_t ahead = frame[0] - expected;
    if (!intact) {
      core::count(core::DAMAGED_FRAME);
      resend_wanted = true;
    } else if (ahead > 0) {
      resend_wanted = true;
    } else if (ahead == 0) {
      ++expected;
      resend_wanted = false;
      payload_at = 1;
      payload_end = length - CHECKSUM_BYTES;
    }
    answer_owed = true;
    status::owe();
  }
  forget_frame();
}

NOINLINE void go_plain() {
  mode = PLAIN;
  reports::unseal();
}

NOINLINE void take_zero() {
  if (block_code) end_frame(true);
  if (++zeros < UNSEALING_ZEROS) return;
  go_plain();
  commands::abandon();
}

INLINE void decode(uint8_t byte) {
  if (!byte) return take_zero();
  zeros = 0;
  if (block_left) {
    --block_left;
  } else {
    // A code byte stands for the zero that ended the block before it. No frame is long enough
    // for the 254-byte block that has none.
    const bool opens_frame = !block_code;
    block_code = byte;
    block_left = byte - 1;
    if (opens_frame) return;
    byte = 0;
  }
  if (length == sizeof frame) {
    too_long = true;
    return;
  }
  frame[length++] = byte;
  crc = crc32::add(crc, byte);
}

void time_out_frame() {
  // A frame never ends without a zero, so a `6` on its own is a plain client's handshake.
  if (commands::discoverable() && block_code == '6' && !length) {
    go_plain();
    commands::feed('6');
  }
  end_frame(false);
}

// Only while every byte received has been dealt with.
NOINLINE void mind_silence() {
  if (silence < COMMAND_TIME_OUT) ++silence;
  if (block_code && silence >= FRAME_TIME_OUT) time_out_frame();
  // In sealed mode the rest of a command is sure to come, however often it has to be sent.
  if (mode == PLAIN && silence == COMMAND_TIME_OUT && commands::half_read()) commands::abandon();
  if (answer_owed && silence >= END_OF_BURST) {
    answer_owed = false;
    status::hurry();
  }
}

NOINLINE void announce() {
  if (++since_discovery < DISCOVERY_PERIOD) return;
  since_discovery = 0;
  if (!trial::running()) reports::announce();
}

}  // namespace

void tick() {
  chores_due = true;
  status::tick();
}

bool work() {
  if (status::due() && mode == SEALED) {
    // Asking in the middle of a burst would have the host send its tail again and again.
    if (status::work(expected, resend_wanted && silence >= END_OF_BURST)) return true;
  }
  const commands::Readiness readiness = commands::prepare();
  if (readiness != commands::READY) return readiness == commands::WORKED;

  uint8_t byte;
  if (payload_at != payload_end) {
    byte = frame[payload_at++];
  } else if (!from_host.empty()) {
    byte = from_host.pop();
    silence = 0;
    chores_due = false;
    if (mode != PLAIN) {
      decode(byte);
      return true;
    }
  } else if (chores_due) {
    chores_due = false;
    mind_silence();
    if (commands::discoverable()) announce();
    return true;
  } else {
    return false;
  }
  commands::feed(byte);
  return true;
}

void seal() {
  if (mode == SEALED) return;
  mode = SEALED;
  expected = zeros = 0;
  resend_wanted = false;
  answer_owed = true;
  status::restart();
  reports::seal();
}

}  // namespace link
