#include "status.h"

#include <string.h>

#include "trial.h"

namespace status {
namespace {

constexpr uint8_t OPCODE = 3;
constexpr uint8_t GATHERING_CYCLES = milliseconds(20);

uint16_t counts[core::FAULT_KINDS];

constexpr uint8_t ITEM_BYTES = 3 + sizeof counts;

uint8_t cycles_to_wait;  // 0 if none is owed
bool item_due;

}  // namespace

void owe() {
  if (!cycles_to_wait) cycles_to_wait = GATHERING_CYCLES;
}

void hurry() {
  cycles_to_wait = 0;
  item_due = true;
}

void restart() {
  // The watchdog's count stays: it is about the host before this one, or this one's last try.
  memset(counts, 0, core::WATCHDOG_RESET * sizeof *counts);
  cycles_to_wait = 0;
  item_due = false;
}

void tick() {
  if (cycles_to_wait && !--cycles_to_wait) hurry();
}

bool due() { return item_due; }

NOINLINE bool work(uint8_t next_frame, bool resend_wanted) {
  if (trial::start_time_owed() || core::to_host.room() < ITEM_BYTES) return false;
  Ring<256>::Writer item(core::to_host);
  item.put(OPCODE);
  item.put(next_frame);
  item.put(resend_wanted);
  item.put(counts, sizeof counts);
  item_due = false;
  return true;
}

}  // namespace status

NOINLINE void core::count(Fault fault, uint16_t times) {
  const uint16_t sum = status::counts[fault] + times;
  status::counts[fault] = sum < times ? 0xFFFF : sum;
  status::owe();
}
