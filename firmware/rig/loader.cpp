#include "loader.h"

#include <stddef.h>

namespace loader {
namespace {

// A field has a row for each of something. The first four are in the order of a Program's counts.
enum Rows : uint8_t { PER_STATE, PER_TIMER, PER_COUNTER, PER_CONDITION, SINGLE };

// What a field's rows hold. From PAIRS on they are pair lists, and PAIRS + a List is that list.
enum Holds : uint8_t {
  ANY_BYTE,
  ANY_U32,
  STATE_COUNT,
  SMALL_COUNT,
  TARGET,
  CHANNEL,
  FLAG,
  EVENT,
  WATCHED_INPUT,
  COUNTER_NUMBER,
  TIMER_MASK,
  OUTPUT_PAIRS,
  PAIRS
};

struct Field {
  uint8_t rows;
  uint8_t holds;
  uint8_t offset;  // within a row
};

const Field FIELDS[] IN_FLASH = {
    {SINGLE, STATE_COUNT, offsetof(Program, state_count)},
    {SINGLE, SMALL_COUNT, offsetof(Program, timer_count)},
    {SINGLE, SMALL_COUNT, offsetof(Program, counter_count)},
    {SINGLE, SMALL_COUNT, offsetof(Program, condition_count)},
    {PER_STATE, TARGET, offsetof(State, tup_target)},
    {PER_STATE, PAIRS + ON_INPUT, 0},
    {PER_STATE, OUTPUT_PAIRS, 0},
    {PER_STATE, PAIRS + ON_TIMER_START, 0},
    {PER_STATE, PAIRS + ON_TIMER_END, 0},
    {PER_STATE, PAIRS + ON_COUNTER, 0},
    {PER_STATE, PAIRS + ON_CONDITION, 0},
    {PER_TIMER, CHANNEL, offsetof(Timer, channel)},
    {PER_TIMER, ANY_BYTE, offsetof(Timer, on_value)},
    {PER_TIMER, ANY_BYTE, offsetof(Timer, off_value)},
    {PER_TIMER, ANY_BYTE, offsetof(Timer, loop)},
    {PER_TIMER, FLAG, offsetof(Timer, send_events)},
    {PER_COUNTER, EVENT, offsetof(Counter, event)},
    {PER_CONDITION, WATCHED_INPUT, offsetof(Condition, input)},
    {PER_CONDITION, FLAG, offsetof(Condition, level)},
    {PER_STATE, COUNTER_NUMBER, offsetof(State, reset_counter)},
    {PER_STATE, TIMER_MASK, offsetof(State, triggers)},
    {PER_STATE, ANY_BYTE, offsetof(State, cancels)},
    {PER_TIMER, TIMER_MASK, offsetof(Timer, onset_triggers)},
    {PER_STATE, ANY_U32, offsetof(State, timer)},
    {PER_TIMER, ANY_U32, offsetof(Timer, duration)},
    {PER_TIMER, ANY_U32, offsetof(Timer, delay)},
    {PER_TIMER, ANY_U32, offsetof(Timer, interval)},
    {PER_COUNTER, ANY_U32, offsetof(Counter, threshold)},
};
constexpr uint8_t FIELD_COUNT = sizeof FIELDS / sizeof *FIELDS;
static_assert(TIMERS == 8 && COUNTERS == 8 && CONDITIONS == 8, "each set is the bits of a byte");

constexpr uint8_t FIRST_EVENT_OF[LISTS] = {0, FIRST_TIMER_START, FIRST_TIMER_END, FIRST_COUNTER,
                                           FIRST_CONDITION};

// The bytes from `least` to `least + span`, wrapping from 255 to 0.
struct Range {
  uint8_t least, span;
  INLINE bool has(uint8_t byte) const { return uint8_t(byte - least) <= span; }
};

enum Expecting : uint8_t { NEXT_FIELD, VALUE, PAIR_COUNT, KEY, PAIR_VALUE, NOTHING, REFUSED };

Program* program;
bool back_allowed;
Expecting expecting;
uint8_t next_field, transitions_used;

uint8_t holds, rows_left, row_bytes;
uint8_t* row;
Range allowed;  // the field's values, or the targets of its pairs
uint8_t byte_in_row, width;
uint8_t key_count, pairs_left, key;

Range targets() {
  const uint8_t exit = program->state_count;
  return back_allowed ? Range{BACK, uint8_t(exit + 1)} : Range{0, exit};
}

Range range_of(uint8_t kind) {
  switch (kind) {
    case ANY_BYTE:
    case ANY_U32:
    case OUTPUT_PAIRS: return {0, 255};
    case STATE_COUNT: return {1, MAX_STATES - 1};
    case SMALL_COUNT: return {0, 8};
    case CHANNEL: return {FIRST_NONE, 2 + OUTPUTS - 1};
    case FLAG: return {0, 1};
    case EVENT: return {FIRST_NONE, 2 + TUP};
    case WATCHED_INPUT: return {FIRST_DIGITAL, DIGITAL_INPUTS + TIMERS - 1};
    case COUNTER_NUMBER: return {0, program->counter_count};
    case TIMER_MASK: return {0, uint8_t((1 << program->timer_count) - 1)};
    default: return targets();
  }
}

uint8_t keys_of(uint8_t kind) {
  switch (kind) {
    case OUTPUT_PAIRS: return OUTPUTS;
    case PAIRS + ON_INPUT: return FIRST_TIMER_START;
    case PAIRS + ON_CONDITION: return program->condition_count;
    default: return 8;
  }
}

template <typename Row>
INLINE void set_rows(Row* first, uint8_t count) {
  row = reinterpret_cast<uint8_t*>(first);
  row_bytes = uint8_t(sizeof(Row));
  rows_left = count;
}

INLINE State& state() { return *reinterpret_cast<State*>(row); }

INLINE void take_value(uint8_t byte) {
  row[byte_in_row] = byte;
  if (++byte_in_row < width) return;
  byte_in_row = 0;
  if (--rows_left) {
    row += row_bytes;
  } else {
    expecting = NEXT_FIELD;
  }
}

INLINE void set_output(uint8_t index, uint8_t value) {
  StateOutputs& outputs = state().outputs;
  const uint8_t line = LINE_BIT[index];
  if (line) {
    outputs.levels.lines = value ? outputs.levels.lines | line : outputs.levels.lines & ~line;
  } else if (index == MODULE_OUTPUT) {
    outputs.message = value;
  } else if (index == SOFT_CODE_OUTPUT) {
    outputs.soft_code = value;
  } else {
    outputs.levels.lights[index - FIRST_LIGHT] = value;
  }
}

INLINE void add_transition(uint8_t target) {
  const uint8_t list = holds - PAIRS;
  program->transitions[transitions_used++] = {uint8_t(FIRST_EVENT_OF[list] + key), target};
  if (list != ON_CONDITION) return;
  const bool leaves = target != uint8_t(program->state_count - rows_left);
  state().conditions = leaves ? state().conditions | BIT[key] : state().conditions & ~BIT[key];
}

INLINE bool begin_list(uint8_t pairs) {
  pairs_left = pairs;
  if (pairs > key_count) return false;
  if (holds == OUTPUT_PAIRS) {
    state().outputs = StateOutputs{};
    return true;
  }
  state().conditions = 0;  // their list is the last
  state().first[holds - PAIRS] = transitions_used;
  return pairs <= uint8_t(MAX_TRANSITIONS - transitions_used);
}

INLINE Expecting after_pair() {
  if (pairs_left) return KEY;
  row += sizeof(State);
  if (--rows_left) return PAIR_COUNT;
  if (holds != OUTPUT_PAIRS) state().first[holds - PAIRS] = transitions_used;
  return NEXT_FIELD;
}

}  // namespace

void begin(Program& into, bool back) {
  program = &into;
  back_allowed = back;
  next_field = transitions_used = byte_in_row = 0;
  expecting = NEXT_FIELD;
}

bool ready() { return expecting != NEXT_FIELD; }

bool valid() { return expecting == NOTHING; }

NOINLINE void advance() {
  if (next_field == FIELD_COUNT) {
    expecting = NOTHING;
    return;
  }
  const Field* field = &FIELDS[next_field++];
  switch (pgm_read_byte(&field->rows)) {
    case PER_STATE: set_rows(program->states, program->state_count); break;
    case PER_TIMER: set_rows(program->timers, program->timer_count); break;
    case PER_COUNTER: set_rows(program->counters, program->counter_count); break;
    case PER_CONDITION: set_rows(program->conditions, program->condition_count); break;
    default: set_rows(program, 1);
  }
  if (!rows_left) return;
  row += pgm_read_byte(&field->offset);
  holds = pgm_read_byte(&field->holds);
  allowed = range_of(holds);
  key_count = keys_of(holds);
  width = holds == ANY_U32 ? 4 : 1;
  expecting = holds >= OUTPUT_PAIRS ? PAIR_COUNT : VALUE;
}

void feed(uint8_t byte) {
  if (expecting == VALUE && allowed.has(byte)) {
    take_value(byte);
  } else if (expecting == PAIR_COUNT && begin_list(byte)) {
    expecting = after_pair();
  } else if (expecting == KEY && byte < key_count) {
    key = byte;
    expecting = PAIR_VALUE;
  } else if (expecting == PAIR_VALUE && allowed.has(byte)) {
    holds == OUTPUT_PAIRS ? set_output(key, byte) : add_transition(byte);
    --pairs_left;
    expecting = after_pair();
  } else {
    expecting = REFUSED;
  }
}

}  // namespace loader
