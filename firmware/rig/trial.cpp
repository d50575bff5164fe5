#include "trial.h"

#include "module.h"
#include "outputs.h"
#include "timers.h"

using core::to_host;

uint8_t events::list[events::MOST];
uint8_t events::count;

namespace trial {
namespace {

constexpr uint8_t EVENT_FRAME = 1, SOFT_CODE_FRAME = 2;
constexpr uint8_t ACCEPTED = 1, REFUSED = 0;
constexpr uint8_t NO_SOFT_CODE = 255, END_OF_TRIAL = 255;

Program programs[2];
Program* spare = &programs[1];

// What the spare program holds, or will hold.
enum Next : uint8_t { NOTHING_NEW, ARRIVING, WHOLE, UNUSABLE };
Next next;
bool runnable;  // the program in use is the last one sent, and passed its checks
bool acknowledgement_owed, run_asap;

enum Phase : uint8_t { IDLE, STARTING, RUNNING };
Phase phase;
bool start_requested, end_requested;

const State* state;
uint8_t state_number, previous_number;
uint32_t entry_time;

uint32_t ticks;
uint32_t session_us_low, session_us_high;  // an AVR is slow with 64 bits

uint8_t real_levels, stored_levels, reported_levels, latched;
uint8_t enabled = TTL_INPUT_BITS;
uint8_t module_share = SERIAL_EVENTS / 2, soft_code_share = SERIAL_EVENTS / 2;
uint8_t soft_code = NO_SOFT_CODE;

// Adds to the lowest byte alone unless it carries, which is a third of the work. True on a wrap.
INLINE bool add(uint32_t& total, uint8_t amount) {
  uint8_t* const bytes = reinterpret_cast<uint8_t*>(&total);
  return (bytes[0] += amount) < amount && !++bytes[1] && !++bytes[2] && !++bytes[3];
}

INLINE void advance_clocks() {
  add(ticks, 1);
  if (add(session_us_low, CYCLE_US)) ++session_us_high;
}

NOINLINE void enter(uint8_t number) {
  const State& entered = pinned(program->states[number]);
  state = &entered;
  state_number = number;
  entry_time = now;
  if (entered.cancels) timers::cancel(entered.cancels);
  if (entered.triggers) timers::trigger(entered.triggers);
  if (entered.outputs.message) module::send_stored(entered.outputs.message);
  if (entered.outputs.soft_code) {
    Ring<256>::Writer frame(to_host);
    frame.put(SOFT_CODE_FRAME);
    frame.put(entered.outputs.soft_code);
  }
  outputs::write_state(entered.outputs.levels);
  if (entered.reset_counter) counters::reset(entered.reset_counter - 1);
}

INLINE void add_conditions() {
  // On a Bpod of this type, conditions see a TTL input upside down.
  const uint8_t pin_levels = stored_levels ^ TTL_INPUT_BITS;
  const Condition* condition = program->conditions;
  uint8_t code = FIRST_CONDITION;
  for (uint8_t mask = state->conditions; mask; mask >>= 1, ++code, ++condition) {
    if (!(mask & 1)) continue;
    const uint8_t input = condition->input;
    const uint8_t high = input < INPUTS ? pin_levels & BIT[input - FIRST_DIGITAL]
                                        : timers::on & BIT[input - INPUTS];
    if (high ? condition->level : !condition->level) events::add(code);
  }
}

INLINE void add_edges() {
  uint8_t levels = stored_levels;
  uint8_t changed = (levels ^ reported_levels) & enabled;
  reported_levels ^= changed;
  for (uint8_t rising = FIRST_EDGE; changed; changed >>= 1, levels >>= 1, rising += 2) {
    if (changed & 1) events::add(levels & 1 ? rising : rising + 1);
  }
}

INLINE void add_serial_events() {
  if (!module::received.empty()) {
    const uint8_t code = module::received.pop() - 1;
    if (code < module_share) events::add(code);
  }
  if (soft_code < soft_code_share) events::add(module_share + soft_code);
  soft_code = NO_SOFT_CODE;
}

INLINE uint8_t target_of(uint8_t event) {
  if (event == TUP) return state->tup_target;
  uint8_t list = ON_INPUT;
  if (event >= FIRST_TIMER_START) list = ON_TIMER_START + uint8_t(event - FIRST_TIMER_START) / 8;
  const uint8_t end = state[1].first[list];
  const Transition* transition = program->transitions + end;
  // Backwards, because of two entries for one event a Bpod keeps the later.
  for (uint8_t left = end - state->first[list]; left; --left) {
    if ((--transition)->event == event) return transition->target;
  }
  return state_number;
}

// Reports this cycle's events, and gives the state that they lead to.
NOINLINE uint8_t report_events() {
  uint8_t left = events::count;
  events::count = 0;
  Ring<256>::Writer frame(to_host);
  frame.put(EVENT_FRAME);
  frame.put(left);
  frame.put(events::list, left);
  frame.put_u32(now);
  const uint8_t* event = events::list;
  uint8_t target;
  do {
    target = target_of(*event++);
  } while (target == state_number && --left);
  return target;
}

INLINE void step() {
  add(now, 1);
  const uint8_t followed = enabled & ~latched;
  stored_levels = (stored_levels & ~followed) | (real_levels & followed);
  if (state->conditions) add_conditions();
  add_edges();
  add_serial_events();
  timers::tick();
  counters::tick();
  if (state->tup_target != state_number && now - entry_time >= state->timer) events::add(TUP);
  if (!events::count) return timers::plan();

  const uint8_t target = report_events();
  if (target == state_number) return;
  if (target == program->state_count) {
    end_requested = true;
    return;
  }
  const uint8_t number = target == BACK ? previous_number : target;
  previous_number = state_number;
  outputs::mark_transition();
  enter(number);
}

NOINLINE void begin() {
  phase = RUNNING;
  {
    Ring<256>::Writer start_time(to_host);
    start_time.put_u32(session_us_low);
    start_time.put_u32(session_us_high);
  }
  outputs::begin_trial();
  enter(0);
}

NOINLINE void end() {
  phase = IDLE;
  end_requested = false;
  outputs::end_trial();
  timers::stop_all();
  Ring<256>::Writer packet(to_host);
  packet.put(EVENT_FRAME);
  packet.put(1);
  packet.put(END_OF_TRIAL);
  packet.put_u32(now);
  packet.put_u32(ticks);
  packet.put_u32(session_us_low);
  packet.put_u32(session_us_high);
}

// Unlike a Bpod's, a run-ASAP description that arrives after the last trial's end still starts.
NOINLINE void take_next() {
  runnable = next == WHOLE;
  if (runnable) {
    program = spare;
    spare = spare == &programs[0] ? &programs[1] : &programs[0];
  }
  next = NOTHING_NEW;
  acknowledgement_owed = true;
  start_requested |= run_asap;
}

NOINLINE void start() {
  start_requested = false;
  if (!runnable) {
    to_host.push(REFUSED);
    return;
  }
  if (acknowledgement_owed) to_host.push(ACCEPTED);
  acknowledgement_owed = false;
  phase = STARTING;
  now = ticks = 0;
  previous_number = events::count = latched = 0;
  soft_code = NO_SOFT_CODE;
  // The levels that this same tick has reported, so no edge can fall between two trials.
  stored_levels = reported_levels = real_levels & enabled;
  module::received.clear();
  counters::reset_all();
}

}  // namespace

const Program* program = &programs[0];
uint32_t now;

void tick(uint8_t inputs) {
  real_levels = inputs;
  if (!end_requested) {
    if (phase == RUNNING) {
      step();
    } else if (phase == STARTING) {
      begin();
    }
  }
  const bool ended = end_requested;
  if (ended) end();
  if (phase == IDLE) {
    if (next >= WHOLE) take_next();
    if (start_requested) {
      start();
      // A Bpod starts from idle only after counting the tick, which its end packets show.
      if (!ended && runnable) --ticks;
    }
  }
  advance_clocks();
}

void skip_tick() {
  if (phase == RUNNING) add(now, 1);
  advance_clocks();
}

bool running() { return phase != IDLE; }

bool start_time_owed() { return phase == STARTING; }

Program& begin_description(bool asap) {
  next = ARRIVING;
  run_asap = asap;
  return *spare;
}

void end_description(bool valid) {
  next = valid ? WHOLE : UNUSABLE;
  if (!valid) core::count(core::REFUSED_DESCRIPTION);
}

void request_start() { start_requested = phase == IDLE; }

void request_end() { end_requested = true; }

void reset_clock() { session_us_low = session_us_high = 0; }

void share_serial_events(uint8_t module, uint8_t soft_codes) {
  if (module + soft_codes > SERIAL_EVENTS) return;
  module_share = module;
  soft_code_share = soft_codes;
}

void send_soft_code(uint8_t code) { soft_code = code; }

void enable_inputs(uint8_t bits) { enabled = bits; }

void latch(uint8_t bit, bool pin_level) {
  latched |= bit;
  const uint8_t levels = (pin_level ? 0xFF : 0) ^ TTL_INPUT_BITS;
  stored_levels = (stored_levels & ~bit) | (levels & bit);
}

bool read_input(uint8_t bit) { return real_levels & bit; }

}  // namespace trial
