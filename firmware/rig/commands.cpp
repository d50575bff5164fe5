#include "commands.h"

#include "link.h"
#include "loader.h"
#include "module.h"
#include "outputs.h"
#include "reports.h"
#include "trial.h"

using core::to_host;

namespace commands {
namespace {

// Rig's own commands (docs/arduino.md). A Bpod drops these bytes.
constexpr uint8_t IDENTIFY = 0xF0, SEAL = 0xF1, REWIND = 0xF2;

constexpr uint8_t DONE = 1, SOFT_CODE_FRAME = 2, NO_MODULE_RECORD = 0;

const uint8_t FIRMWARE[] = {BPOD_VERSION, 0, BPOD_TYPE, 0};
const uint8_t HARDWARE[] IN_FLASH = {
    MAX_STATES, 0,      CYCLE_US,      0,       SERIAL_EVENTS, TIMERS, COUNTERS,
    CONDITIONS, INPUTS, INPUT_LETTERS, OUTPUTS, OUTPUT_LETTERS};
const uint8_t IDENTITY[] = {'R', 'I', 'G', RIG_REVISION};
constexpr uint8_t LONGEST_REPLY = sizeof HARDWARE;

enum Reading : uint8_t {
  BODY,
  OPCODE,
  ARGUMENTS,
  MODULE_BYTES,
  MESSAGE_INDEX,
  MESSAGE_LENGTH,
  MESSAGE_DATA,
  COMPLETE,   // and waiting for room to reply
  CYCLE_USED
};
Reading reading = OPCODE;

uint8_t opcode, arguments[INPUTS], arguments_read, arguments_wanted;
uint16_t body_left;
uint8_t bytes_left, messages_left, message_index;
module::Message message;
bool greeted;

constexpr uint8_t UNKNOWN = 255;

INLINE uint8_t argument_count(uint8_t command) {
  switch (command) {
    case '6': case 'F': case 'H': case 'G': case 'M': case '*': case '>': case 'R': case 'X':
    case 'Z': case IDENTIFY: case SEAL:
      return 0;
    case '$': case 'I': case '~': case 'S':
      return 1;
    case '%': case 'K': case 'O': case 'V': case 'T': case 'U': case 'L': case 'J':
    case REWIND:
      return 2;
    case 'C': return 4;
    case 'E': return INPUTS;
    default: return UNKNOWN;
  }
}

INLINE uint8_t input_bit(uint8_t index) {
  const uint8_t digital = index - FIRST_DIGITAL;
  return digital < DIGITAL_INPUTS ? BIT[digital] : 0;
}

NOINLINE void reply(uint8_t byte) { to_host.push(byte); }

void describe_hardware() {
  Ring<256>::Writer answer(to_host);
  for (const uint8_t& byte : HARDWARE) answer.put(pgm_read_byte(&byte));
}

void enable_inputs() {
  uint8_t bits = 0;
  for (uint8_t index = FIRST_DIGITAL; index < INPUTS; ++index) {
    if (arguments[index]) bits |= input_bit(index);
  }
  trial::enable_inputs(bits);
}

void greet(bool connected) {
  greeted = connected;
  outputs::enable_valves(connected);
}

// `$` and `J` are read and have no effect: a pause would leave a valve open.
NOINLINE void execute() {
  const uint8_t first = arguments[0], second = arguments[1];
  switch (opcode) {
    case 'V': trial::latch(input_bit(first), second); return;
    case '~': trial::send_soft_code(first); return;
    case 'R': trial::request_start(); return;
    case 'X': trial::request_end(); return;
    case 'O': outputs::write(first, second, second); return;
    case 'U': if (first == 1) module::send_stored(second); return;
    case 'S': reply(SOFT_CODE_FRAME); reply(first); return;
    case 'I': reply(trial::read_input(input_bit(first))); return;
    case 'F': to_host.push(FIRMWARE, sizeof FIRMWARE); return;
    case 'H': describe_hardware(); return;
    case 'M': reply(NO_MODULE_RECORD); return;
    case '6': greet(true); trial::reset_clock(); module::reset_library(); reply('5'); return;
    case 'Z': greet(false); reply('1'); return;
    case IDENTIFY: to_host.push(IDENTITY, sizeof IDENTITY); return;
    case SEAL: link::seal(); return;
    case REWIND: reports::rewind(first | uint16_t(second) << 8); return;

    case '%': trial::share_serial_events(first, second); break;
    case 'E': enable_inputs(); break;
    case 'K': outputs::choose_sync(first, second); break;
    case '*': trial::reset_clock(); break;
    case '>': module::reset_library(); break;
    case 'G':
    case 'L': break;
    default: return;
  }
  reply(DONE);
}

INLINE Reading next_message() { return messages_left-- ? MESSAGE_INDEX : COMPLETE; }

Reading after_arguments() {
  switch (opcode) {
    case 'C':
      body_left = arguments[2] | uint16_t(arguments[3]) << 8;
      loader::begin(trial::begin_description(arguments[0]), arguments[1]);
      return BODY;
    case 'T':
      bytes_left = arguments[1];
      return bytes_left ? MODULE_BYTES : COMPLETE;
    case 'L':
      messages_left = arguments[1];
      return next_message();
    default: return COMPLETE;
  }
}

Reading after_message_byte() {
  if (bytes_left) return MESSAGE_DATA;
  if (arguments[0] == 0 && message.length <= MESSAGE_BYTES) {
    module::store(message_index, message);
  } else {
    core::count(core::LOST_BYTE, message.length);
  }
  return next_message();
}

NOINLINE Reading read(uint8_t byte) {
  switch (reading) {
    case OPCODE:
      opcode = byte;
      arguments_read = 0;
      arguments_wanted = argument_count(byte);
      return arguments_wanted == UNKNOWN ? OPCODE : arguments_wanted ? ARGUMENTS : COMPLETE;
    case ARGUMENTS:
      arguments[arguments_read++] = byte;
      return arguments_read < arguments_wanted ? ARGUMENTS : after_arguments();
    case MODULE_BYTES:
      if (arguments[0] == 1) core::to_module.push(byte);
      return --bytes_left ? MODULE_BYTES : COMPLETE;
    case MESSAGE_INDEX:
      message_index = byte;
      return MESSAGE_LENGTH;
    case MESSAGE_LENGTH:
      bytes_left = message.length = byte;
      return after_message_byte();
    default:
      if (message.length <= MESSAGE_BYTES) message.bytes[message.length - bytes_left] = byte;
      --bytes_left;
      return after_message_byte();
  }
}

}  // namespace

Readiness prepare() {
  if (reading == BODY) {
    if (!loader::ready()) {
      loader::advance();
      return WORKED;
    }
    if (body_left) return READY;
    trial::end_description(loader::valid());
    reading = CYCLE_USED;
    return WORKED;
  }
  if (reading == CYCLE_USED) return WAITING;
  if (reading == MODULE_BYTES && !core::to_module.room()) return WAITING;
  if (reading != COMPLETE) return READY;
  if (to_host.room() < LONGEST_REPLY) return WAITING;
  execute();
  reading = CYCLE_USED;
  return WORKED;
}

void feed(uint8_t byte) {
  if (reading == BODY) {
    // Even a refused body is read to its end, so that none of it is taken for commands.
    --body_left;
    loader::feed(byte);
  } else if (byte || reading != OPCODE) {  // padding is passed over quickly
    reading = read(byte);
  }
}

void allow_another() {
  if (reading == CYCLE_USED) reading = OPCODE;
}

bool half_read() { return reading != OPCODE && reading < COMPLETE; }

void abandon() {
  if (reading == BODY) trial::end_description(false);
  reading = OPCODE;
}

bool discoverable() { return !greeted; }

}  // namespace commands
