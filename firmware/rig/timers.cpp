#include "timers.h"

#include "events.h"
#include "module.h"
#include "outputs.h"

using trial::now;
using trial::program;

namespace timers {

uint8_t on;

namespace {

constexpr uint8_t FOR_EVER = 1;

struct Run {
  uint32_t due;  // the onset while it waits, and the end while it is on
  uint8_t number;
};
Run runs[TIMERS];
uint8_t active;  // waiting or on

constexpr uint32_t NEVER = 0xFFFFFFFF;
bool planned;
uint32_t soonest;  // if planned, nothing is due before this

NOINLINE void postpone(Run& run, uint32_t cycles) {
  cycles += run.due;
  // The longest times stand for "never", so they must not wrap round to "now".
  if (cycles < run.due) cycles = NEVER;
  run.due = cycles;
}

INLINE void drive(const Timer& timer, bool level) {
  const uint8_t channel = timer.channel;
  if (channel == MODULE_OUTPUT) {
    const uint8_t message = level ? timer.on_value : timer.off_value;
    if (message < FIRST_NONE) module::send_stored(message);
  } else if (channel < OUTPUTS) {
    const bool dimmable = uint8_t(channel - FIRST_LIGHT) < PORTS;
    outputs::write(channel, level && dimmable ? timer.on_value : level, level);
  }
}

INLINE bool reports(const Timer& timer) { return timer.send_events || !timer.loop; }

NOINLINE void trigger_one(uint8_t index) {
  const Timer& timer = pinned(program->timers[index]);
  Run& run = pinned(runs[index]);
  const uint8_t bit = BIT[index];
  planned = false;
  active |= bit;
  run.number = 1;
  run.due = now;
  if (timer.delay) {
    postpone(run, timer.delay);
    if (!(on & bit)) return;
  }
  postpone(run, timer.duration);
  if (on & bit) return;
  on |= bit;
  drive(timer, true);
  // It is on by now, so a ring of timers that trigger each other goes round only once.
  if (timer.onset_triggers) trigger(timer.onset_triggers & ~bit);
  events::add(FIRST_TIMER_START + index);
}

NOINLINE void start(uint8_t index, uint8_t bit, Run& run) {
  const Timer& timer = pinned(program->timers[index]);
  on |= bit;
  if (reports(timer)) events::add(FIRST_TIMER_START + index);
  postpone(run, timer.duration);
  if (timer.onset_triggers) trigger(timer.onset_triggers & ~BIT[index]);
  drive(timer, true);
}

NOINLINE void finish(uint8_t index, uint8_t bit, Run& run) {
  const Timer& timer = pinned(program->timers[index]);
  on &= ~bit;
  if (reports(timer)) events::add(FIRST_TIMER_END + index);
  if (timer.loop == FOR_EVER || timer.loop > run.number) {
    ++run.number;
    run.due = now;
    postpone(run, timer.interval);
  } else {
    active &= ~bit;
  }
  drive(timer, false);
}

INLINE void scan() {
  planned = false;
  Run* run = runs;
  // `active` is read afresh each time, as one timer's onset can trigger a later one.
  for (uint8_t index = 0, bit = 1; bit && bit <= active; ++index, ++run, bit <<= 1) {
    if (!(active & bit) || now < run->due) continue;
    on & bit ? finish(index, bit, *run) : start(index, bit, *run);
  }
}

}  // namespace

void trigger(uint8_t mask) {
  for (uint8_t index = 0; mask; ++index, mask >>= 1) {
    if (mask & 1) trigger_one(index);
  }
}

void cancel(uint8_t mask) {
  uint8_t ending = mask & on;
  active &= ~mask;
  on &= ~mask;
  for (uint8_t index = 0; ending; ++index, ending >>= 1) {
    if (!(ending & 1)) continue;
    drive(pinned(program->timers[index]), false);
    events::add(FIRST_TIMER_END + index);
  }
}

void tick() {
  if (active && (!planned || now >= soonest)) scan();
}

void plan() {
  if (planned) return;
  planned = true;
  soonest = NEVER;
  const Run* run = runs;
  for (uint8_t mask = active; mask; mask >>= 1, ++run) {
    if (mask & 1 && run->due < soonest) soonest = run->due;
  }
}

void stop_all() { active = on = 0; }

}  // namespace timers

namespace counters {
namespace {

uint32_t to_go[COUNTERS];  // wraps if a count jumps past its threshold, which then never fires
uint8_t counting;          // in use, and not fired since its reset
uint8_t reached;

}  // namespace

NOINLINE void reset(uint8_t index) {
  const Counter& counter = pinned(program->counters[index]);
  if (counter.event >= FIRST_NONE) return;
  const uint8_t bit = BIT[index];
  to_go[index] = counter.threshold;
  counting |= bit;
  reached = counter.threshold ? reached & ~bit : reached | bit;
}

void reset_all() {
  counting = reached = 0;
  for (uint8_t index = 0; index < program->counter_count; ++index) reset(index);
}

static INLINE void scan() {
  const Counter* counter = program->counters;
  for (uint8_t index = 0, bit = 1; bit && bit <= counting; ++index, ++counter, bit <<= 1) {
    if (reached & bit) {
      reached &= ~bit;
      counting &= ~bit;
      events::add(FIRST_COUNTER + index);
    } else if (counting & bit) {
      const uint8_t counted = counter->event;
      const uint8_t* event = events::list;
      uint8_t seen = 0;
      for (uint8_t left = events::count; left; --left) {
        if (*event++ == counted) ++seen;
      }
      if (seen && !(to_go[index] -= seen)) reached |= bit;
    }
  }
}

void tick() {
  if (counting && (reached | events::count)) scan();
}

}  // namespace counters
