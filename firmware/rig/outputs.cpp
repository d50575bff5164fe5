#include "outputs.h"

core::Levels core::pins;

namespace outputs {
namespace {

enum SyncMode : uint8_t { SYNC_TRIAL, SYNC_TRANSITIONS };

uint8_t lines, held_lines, held_lights;
uint8_t enabled_lines = uint8_t(~VALVE_BITS);

uint8_t sync_line, sync_light;  // at most one bit in the two
uint8_t sync_mode;
bool sync_level;

struct Valve {
  uint16_t open_cycles;  // since it last had a rest
  uint8_t closed_cycles;
};
Valve valves[PORTS];
uint8_t unrested, cut_off;

INLINE uint8_t with_bit(uint8_t bits, uint8_t bit, bool set) {
  return set ? bits | bit : bits & ~bit;
}

INLINE void write_lights(const uint8_t* duties, uint8_t kept) {
  if (!(kept & 1)) core::pins.lights[0] = duties[0];
  if (!(kept & 2)) core::pins.lights[1] = duties[1];
  if (!(kept & 4)) core::pins.lights[2] = duties[2];
  if (!(kept & 8)) core::pins.lights[3] = duties[3];
}

NOINLINE void set_sync(bool level) {
  if (!(sync_line | sync_light)) return;
  sync_level = level;
  lines = with_bit(lines, sync_line, level);
  if (!sync_light) return;
  const uint8_t duty = level ? 255 : 0;
  const uint8_t duties[PORTS] = {duty, duty, duty, duty};
  write_lights(duties, ~sync_light);
}

INLINE void guard(uint8_t port, uint8_t wanted) {
  const uint8_t bit = 1 << port;
  Valve& valve = valves[port];
  if (wanted & bit) {
    valve.closed_cycles = 0;
    if (valve.open_cycles < milliseconds(VALVE_LIMIT_MS)) {
      ++valve.open_cycles;
    } else if (!(cut_off & bit)) {
      cut_off |= bit;
      core::count(core::VALVE_CUT_OFF);
    }
  } else if (unrested & bit && ++valve.closed_cycles == milliseconds(VALVE_REST_MS)) {
    valve.open_cycles = 0;
    unrested &= ~bit;
    cut_off &= ~bit;
  }
}

}  // namespace

void write_state(const core::Levels& levels) {
  const uint8_t kept = held_lines | sync_line;
  lines = (lines & kept) | (levels.lines & ~kept);
  write_lights(levels.lights, held_lights | sync_light);
}

void write(uint8_t index, uint8_t value, bool hold) {
  const uint8_t light = index - FIRST_LIGHT;
  if (light < PORTS) {
    if (BIT[light] == sync_light) return;
    held_lights = with_bit(held_lights, BIT[light], hold);
    core::pins.lights[light] = value;
  } else if (index < OUTPUTS) {
    const uint8_t bit = LINE_BIT[index] & ~sync_line;
    held_lines = with_bit(held_lines, bit, hold);
    lines = with_bit(lines, bit, value);
  }
}

void enable_valves(bool enabled) { enabled_lines = enabled ? 0xFF : uint8_t(~VALVE_BITS); }

void choose_sync(uint8_t index, uint8_t mode) {
  const uint8_t light = index - FIRST_LIGHT;
  sync_light = light < PORTS ? BIT[light] : 0;
  sync_line = index < FIRST_LIGHT ? LINE_BIT[index] : 0;
  sync_mode = mode;
}

void begin_trial() { set_sync(!sync_level); }

void mark_transition() {
  if (sync_mode == SYNC_TRANSITIONS) set_sync(!sync_level);
}

void end_trial() {
  set_sync(sync_mode != SYNC_TRIAL && !sync_level);
  held_lines = held_lights = 0;
  write_state(core::Levels{});
}

void tick() {
  const uint8_t wanted = lines & enabled_lines;
  unrested |= wanted & VALVE_BITS;
  if (unrested) {
    guard(0, wanted);
    guard(1, wanted);
    guard(2, wanted);
    guard(3, wanted);
  }
  core::pins.lines = wanted & ~cut_off;
}

}  // namespace outputs
