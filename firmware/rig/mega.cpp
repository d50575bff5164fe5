// The Arduino Mega 2560 under the portable core: pins, serial ports, the cycle and the watchdog.
// It uses registers alone, so none of the Arduino library is linked and none of its interrupts run.
//
//   A8, A9, A10    PK0-2        BNC1, BNC2 and Wire1 in
//   A11 to A14     PK3-6        beams 1 to 4
//   22 to 25       PA0-3        valves 1 to 4
//   26, 27         PA4-5        BNC1 and BNC2 out
//   5, 6, 7, 8     PE3, PH3-5   lights 1 to 4
//   18, 19         USART1       to and from the module
//   37             PC0          high during each tick, for an oscilloscope
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>

#include "core.h"

#if !defined(__AVR_ATmega2560__) || F_CPU != 16000000
#error "This sketch is for the Arduino Mega 2560. Choose it under Tools > Board."
#endif

namespace {

// The beams whose sensors give a low voltage when broken: BEAM_BITS for all, 0 for none.
constexpr uint8_t LOW_WHEN_BROKEN = 0;

constexpr uint32_t HOST_BAUD = 250000;
constexpr uint32_t MODULE_BAUD = 115200;
constexpr uint16_t CLOCKS_PER_CYCLE = F_CPU / 1000000 * CYCLE_US;
constexpr uint16_t LAST_CLOCK_FOR_WORK = CLOCKS_PER_CYCLE - 150;  // later would delay the tick
constexpr uint8_t HUNG_CYCLES = 100;  // less than the watchdog's 16 ms

volatile uint8_t cycles_due;
volatile uint8_t bytes_lost;

// RAM keeps its contents through a reset. The bootloader clears the chip's own record of why.
struct {
  uint32_t mark;
  uint16_t watchdog_resets;
  volatile bool hung;
} kept __attribute__((section(".noinit")));
constexpr uint32_t KEPT_MARK = 0x52494721;

void count_watchdog_resets() {
  if (kept.mark != KEPT_MARK) {
    kept.mark = KEPT_MARK;
    kept.watchdog_resets = 0;
  } else if (kept.hung || MCUSR & _BV(WDRF)) {
    ++kept.watchdog_resets;
  }
  kept.hung = false;
  MCUSR = 0;
  core::count(core::WATCHDOG_RESET, kept.watchdog_resets);
}

constexpr uint16_t divisor(uint32_t baud) { return (F_CPU / 8 + baud / 2) / baud - 1; }

void set_up() {
  cli();  // a bootloader can leave interrupts on
  wdt_enable(WDTO_15MS);

  DDRA = 0x3F;
  DDRE = _BV(3);
  DDRH = _BV(3) | _BV(4) | _BV(5);
  DDRC = _BV(0);
  PORTK = BEAM_BITS;  // pull-ups
  PORTD = _BV(2);     // an empty module port must not pick up noise

  // Lights: 8-bit fast PWM at 62.5 kHz, far above what a mouse sees.
  TCCR3A = _BV(WGM30);
  TCCR4A = _BV(WGM40);
  TCCR3B = _BV(WGM32) | _BV(CS30);
  TCCR4B = _BV(WGM42) | _BV(CS40);

  UCSR0A = _BV(U2X0);
  UBRR0 = divisor(HOST_BAUD);
  UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
  UCSR1A = _BV(U2X1);
  UBRR1 = divisor(MODULE_BAUD);
  UCSR1B = _BV(RXEN1) | _BV(TXEN1);

  TCCR1B = _BV(WGM12) | _BV(CS10);
  OCR1A = CLOCKS_PER_CYCLE - 1;
  TCNT1 = 0;
  TIFR1 = _BV(OCF1A);
  TIMSK1 = _BV(OCIE1A);

  set_sleep_mode(SLEEP_MODE_IDLE);
  sleep_enable();
  count_watchdog_resets();
  sei();
}

// Off and full are steady levels, since fast PWM leaves a spike at one end of its range.
INLINE void show_light(uint8_t duty, volatile uint8_t& port, uint8_t pin, volatile uint8_t& control,
                       uint8_t connect, volatile uint16_t& compare) {
  if (duty == 0) {
    port &= ~pin;
    control &= ~connect;
  } else if (duty == 255) {
    port |= pin;
    control &= ~connect;
  } else {
    compare = duty - 1;
    control |= connect;
  }
}

INLINE void show_outputs() {
  PORTA = core::pins.lines;
  if (!core::lights_changed) return;
  core::lights_changed = false;
  show_light(core::pins.lights[0], PORTE, _BV(3), TCCR3A, _BV(COM3A1), OCR3A);
  show_light(core::pins.lights[1], PORTH, _BV(3), TCCR4A, _BV(COM4A1), OCR4A);
  show_light(core::pins.lights[2], PORTH, _BV(4), TCCR4A, _BV(COM4B1), OCR4B);
  show_light(core::pins.lights[3], PORTH, _BV(5), TCCR4A, _BV(COM4C1), OCR4C);
}

NOINLINE void run_tick() {
  PORTC |= _BV(0);
  core::tick((PINK ^ LOW_WHEN_BROKEN) & (TTL_INPUT_BITS | BEAM_BITS));
  show_outputs();
  wdt_reset();
  kept.hung = false;
  PORTC &= ~_BV(0);
}

// Once a cycle is enough: the chip holds two bytes each way, and a byte takes 85 µs.
INLINE void serve_module() {
  for (uint8_t flags; (flags = UCSR1A) & _BV(RXC1);) {
    const uint8_t byte = UDR1;
    if (flags & (_BV(FE1) | _BV(DOR1))) core::count(core::LOST_BYTE);
    if (!(flags & _BV(FE1))) core::receive_from_module(byte);
  }
  if (!core::to_module.empty() && UCSR1A & _BV(UDRE1)) UDR1 = core::to_module.pop();
}

INLINE uint8_t take(volatile uint8_t& shared, uint8_t most) {
  cli();
  const uint8_t had = shared;
  shared = had > most ? had - most : 0;
  sei();
  return had;
}

INLINE void sleep_until_interrupt() {
  cli();
  if (!cycles_due && core::from_host.empty()) {
    sei();  // takes effect only after the next instruction, so no interrupt is slept through
    sleep_cpu();
  }
  sei();
}

}  // namespace

ISR(TIMER1_COMPA_vect) {
  if (cycles_due < HUNG_CYCLES) {
    ++cycles_due;
  } else {
    PORTA = 0;
    kept.hung = true;
  }
}

ISR(USART0_RX_vect) {
  const uint8_t flags = UCSR0A;
  const uint8_t byte = UDR0;
  const bool usable = !(flags & _BV(FE0)) && core::from_host.room();
  if (usable) core::from_host.push(byte);
  if (!usable || flags & _BV(DOR0)) ++bytes_lost;
}

int main() {
  set_up();
  for (;;) {
    if (cycles_due) {
      take(cycles_due, 1);
      run_tick();
      if (cycles_due) core::count(core::OVERRUN);  // the late tick follows at once
      serve_module();
      if (bytes_lost) core::count(core::LOST_BYTE, take(bytes_lost, 255));
    }
    const bool sending = !core::to_host.empty();
    if (sending && UCSR0A & _BV(UDRE0)) UDR0 = core::to_host.pop();
    if (TCNT1 > LAST_CLOCK_FOR_WORK) continue;
    if (!core::work() && core::to_host.empty()) sleep_until_interrupt();
  }
}
