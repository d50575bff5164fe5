// What the board has, and the codes that follow from it (docs/wire-protocol.md §2, §3).
// rig/boards/arduino/mega.py states the same for the host, and a test holds the two together.
#pragma once

#include <stdint.h>

#ifdef __AVR__
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define CHECK(condition)
#else
#include <assert.h>
#define IN_FLASH
#define CHECK(condition) assert(condition)
#define pgm_read_byte(address) (*(address))
#define pgm_read_dword(address) (*(address))
#endif

// The Arduino IDE compiles for size, and a call can cost an AVR more than the work it does.
#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

// An array's element, which the compiler would otherwise find afresh, by multiplying, at each use.
template <typename T>
INLINE T& pinned(T& element) {
  T* address = &element;
  asm("" : "+r"(address));
  return *address;
}

constexpr uint8_t RIG_REVISION = 2;  // raise it with any change that a host could notice
constexpr uint8_t BPOD_VERSION = 22;
constexpr uint8_t BPOD_TYPE = 3;

constexpr uint8_t CYCLE_US = 100;
constexpr uint16_t milliseconds(uint16_t count) { return count * (1000 / CYCLE_US); }

constexpr uint8_t MAX_STATES = 64;
constexpr uint8_t MAX_TRANSITIONS = 255;  // in one description, not counting those on `Tup`
constexpr uint8_t TIMERS = 8;
constexpr uint8_t COUNTERS = 8;
constexpr uint8_t CONDITIONS = 8;
constexpr uint8_t SERIAL_EVENTS = 30;
constexpr uint8_t MESSAGE_BYTES = 3;

// Inputs by index. In a byte of input levels, bit 0 is FIRST_DIGITAL.
#define INPUT_LETTERS 'U', 'X', 'B', 'B', 'W', 'P', 'P', 'P', 'P'
constexpr uint8_t INPUTS = 9;
constexpr uint8_t FIRST_DIGITAL = 2;
constexpr uint8_t DIGITAL_INPUTS = INPUTS - FIRST_DIGITAL;
constexpr uint8_t TTL_INPUT_BITS = 0x07;
constexpr uint8_t BEAM_BITS = 0x78;

// Outputs by index.
#define OUTPUT_LETTERS 'U', 'X', 'B', 'B', 'P', 'P', 'P', 'P', 'V', 'V', 'V', 'V'
constexpr uint8_t OUTPUTS = 12;
constexpr uint8_t MODULE_OUTPUT = 0;
constexpr uint8_t SOFT_CODE_OUTPUT = 1;
constexpr uint8_t FIRST_TTL = 2;
constexpr uint8_t FIRST_LIGHT = 4;
constexpr uint8_t FIRST_VALVE = 8;
constexpr uint8_t PORTS = 4;

// The on-or-off outputs are "lines", kept as the bits of one byte: the valves, then the TTLs.
constexpr uint8_t VALVE_BITS = 0x0F;
constexpr uint8_t LINE_BIT[OUTPUTS] = {0, 0, 0x10, 0x20, 0, 0, 0, 0, 0x01, 0x02, 0x04, 0x08};

constexpr uint8_t FIRST_EDGE = SERIAL_EVENTS;
constexpr uint8_t FIRST_TIMER_START = FIRST_EDGE + 2 * DIGITAL_INPUTS;
constexpr uint8_t FIRST_TIMER_END = FIRST_TIMER_START + TIMERS;
constexpr uint8_t FIRST_COUNTER = FIRST_TIMER_END + TIMERS;
constexpr uint8_t FIRST_CONDITION = FIRST_COUNTER + COUNTERS;
constexpr uint8_t TUP = FIRST_CONDITION + CONDITIONS;

// An AVR shifts by one place at a time.
constexpr uint8_t BIT[8] = {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied as they lie");
