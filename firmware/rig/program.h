// A checked description, laid out so that a tick finds what it needs without searching.
#pragma once

#include "core.h"

constexpr uint8_t BACK = 255;
constexpr uint8_t FIRST_NONE = 254;  // it and 255 stand for no channel, event or message

// The kinds of transition that a description lists separately.
enum List : uint8_t { ON_INPUT, ON_TIMER_START, ON_TIMER_END, ON_COUNTER, ON_CONDITION, LISTS };

struct Transition {
  uint8_t event;
  uint8_t target;
};

struct StateOutputs {
  core::Levels levels;
  uint8_t message;
  uint8_t soft_code;
};

struct State {
  uint8_t first[LISTS];  // into Program::transitions; each list ends where the next state's begins
  uint8_t tup_target;
  uint8_t conditions;  // a bit for each one that leads to another state
  uint8_t triggers;
  uint8_t cancels;
  uint8_t reset_counter;  // from 1
  StateOutputs outputs;
  uint32_t timer;
};

struct Timer {
  uint8_t channel;
  uint8_t on_value;
  uint8_t off_value;
  uint8_t loop;
  uint8_t send_events;
  uint8_t onset_triggers;
  uint32_t duration;
  uint32_t delay;
  uint32_t interval;
};

struct Counter {
  uint8_t event;
  uint32_t threshold;
};

struct Condition {
  uint8_t input;
  uint8_t level;
};

struct Program {
  uint8_t state_count;  // as a target, it means exit
  uint8_t timer_count;
  uint8_t counter_count;
  uint8_t condition_count;
  Condition conditions[CONDITIONS];
  Counter counters[COUNTERS];
  Timer timers[TIMERS];
  Transition transitions[MAX_TRANSITIONS];
  State states[MAX_STATES + 1];  // the one after the last holds only the ends of its lists
};
