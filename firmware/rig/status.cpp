#include "status.h"

#include <string.h>

#include "crc32.h"
#include "trial.h"

namespace status {
namespace {

constexpr uint8_t OPCODE = 3;
constexpr uint8_t GATHERING_CYCLES = milliseconds(20);

uint16_t counts[core::FAULT_KINDS];

struct __attribute__((packed)) {
  uint8_t opcode;
  uint8_t next_frame;
  uint8_t resend_wanted;
  uint16_t counts[core::FAULT_KINDS];
  uint32_t crc;
} item;
constexpr uint8_t CHECKED_BYTES = sizeof item - sizeof item.crc;

uint8_t cycles_to_wait;  // 0 if none is owed
uint8_t items_due;       // the one being made, and at most one to follow it
uint8_t step;

}  // namespace

void owe() {
  if (!cycles_to_wait) cycles_to_wait = GATHERING_CYCLES;
}

void hurry() {
  cycles_to_wait = 0;
  items_due = step ? 2 : 1;
}

void restart() {
  // The watchdog's count stays: it is about the host before this one, or this one's last try.
  memset(counts, 0, core::WATCHDOG_RESET * sizeof *counts);
  cycles_to_wait = items_due = step = 0;
}

void tick() {
  if (cycles_to_wait && !--cycles_to_wait) hurry();
}

bool due() { return items_due; }

NOINLINE bool work(uint8_t next_frame, bool resend_wanted) {
  if (step == 0) {
    item.opcode = OPCODE;
    item.next_frame = next_frame;
    item.resend_wanted = resend_wanted;
    memcpy(item.counts, counts, sizeof counts);
    item.crc = crc32::START;
  } else if (step <= CHECKED_BYTES) {
    item.crc = crc32::add(item.crc, reinterpret_cast<uint8_t*>(&item)[step - 1]);
  } else {
    if (trial::start_time_owed() || core::to_host.room() < sizeof item) return false;
    item.crc = ~item.crc;
    core::to_host.push(&item, sizeof item);
    --items_due;
    step = 0;
    return true;
  }
  ++step;
  return true;
}

}  // namespace status

NOINLINE void core::count(Fault fault, uint16_t times) {
  const uint16_t sum = status::counts[fault] + times;
  status::counts[fault] = sum < times ? 0xFFFF : sum;
  status::owe();
}
