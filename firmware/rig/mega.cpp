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

constexpr uint32_t HOST_BAUD = 115200;  // 2.1 % fast, as in the bootloader
constexpr uint32_t MODULE_BAUD = 115200;
constexpr uint16_t CLOCKS_PER_CYCLE = F_CPU / 1000000 * CYCLE_US;
constexpr uint16_t LAST_CLOCK_FOR_WORK = CLOCKS_PER_CYCLE - 280;  // later would delay the tick
constexpr uint8_t HUNG_CYCLES = 100;  // less than the watchdog's 16 ms

// A tick is due while this register is not 0. One instruction sets it, and saves nothing.
#define TICK_DUE GPIOR0
volatile uint8_t more_ticks_due;
volatile uint8_t bytes_lost;  // it wraps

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
  TICK_DUE = 0;
  TIMSK1 = _BV(OCIE1A);

  set_sleep_mode(SLEEP_MODE_IDLE);
  sleep_enable();
  count_watchdog_resets();
  sei();
}

uint8_t lights_shown[PORTS];

// Off and full are steady levels, since fast PWM leaves a spike at one end of its range.
INLINE void show_light(uint8_t light, volatile uint8_t& port, uint8_t pin,
                       volatile uint8_t& control, uint8_t connect, volatile uint16_t& compare) {
  const uint8_t duty = core::pins.lights[light];
  if (duty == lights_shown[light]) return;
  lights_shown[light] = duty;
  if (duty == 0) {
    port &= ~pin;
    control &= ~connect;
  } else if (duty == 255) {
    port |= pin;
    control &= ~connect;
  } else {
    compare = uint8_t(duty - 1);
    control |= connect;
  }
}

INLINE void show_outputs() {
  PORTA = core::pins.lines;
  show_light(0, PORTE, _BV(3), TCCR3A, _BV(COM3A1), OCR3A);
  show_light(1, PORTH, _BV(3), TCCR4A, _BV(COM4A1), OCR4A);
  show_light(2, PORTH, _BV(4), TCCR4A, _BV(COM4B1), OCR4B);
  show_light(3, PORTH, _BV(5), TCCR4A, _BV(COM4C1), OCR4C);
}

INLINE void run_tick() {
  PORTC |= _BV(0);
  core::tick((PINK ^ LOW_WHEN_BROKEN) & (TTL_INPUT_BITS | BEAM_BITS));
  show_outputs();
  PORTC &= ~_BV(0);
  wdt_reset();
  kept.hung = false;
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

INLINE void take_due_tick() {
  cli();
  if (more_ticks_due) {
    --more_ticks_due;
  } else {
    TICK_DUE = 0;
  }
  sei();
}

INLINE void sleep_until_interrupt() {
  cli();
  if (!TICK_DUE && core::from_host.empty()) {
    sei();  // takes effect only after the next instruction, so no interrupt is slept through
    sleep_cpu();
  }
  sei();
}

}  // namespace

// The two interrupts are in assembly because the compiler's saving of registers would double
// their cost, and up to three of them fall in one cycle.

// Reached from the timer's interrupt when the tick before has not begun. The vector is spare.
ISR(TIMER1_COMPB_vect) {
  if (more_ticks_due < HUNG_CYCLES) {
    ++more_ticks_due;
  } else {
    PORTA = 0;
    kept.hung = true;
  }
}

ISR(TIMER1_COMPA_vect, ISR_NAKED) {
  asm volatile(
      "sbic %[due], 0  \n"
      "jmp %x[late]    \n"
      "sbi %[due], 0   \n"
      "reti            \n" ::[due] "I"(_SFR_IO_ADDR(TICK_DUE)),
      [late] "i"(TIMER1_COMPB_vect));
}

// Adds the byte to from_host, unless that is full or the chip reports an error.
ISR(USART0_RX_vect, ISR_NAKED) {
  asm volatile(
      "   out %[spare1], r30           \n"
      "   out %[spare2], r31           \n"
      "   push r24                     \n"
      "   in r24, __SREG__             \n"
      "   push r24                     \n"
      "   lds r30, %[flags]            \n"
      "   lds r24, %[data]             \n"
      "   andi r30, %[errors]          \n"
      "   brne 2f                      \n"
      "   lds r30, %[head]             \n"
      "   ldi r31, 0                   \n"
      "   subi r30, lo8(-(%[bytes]))   \n"
      "   sbci r31, hi8(-(%[bytes]))   \n"
      "   st Z, r24                    \n"  // the place at the head is always free
      "   subi r30, lo8(%[bytes] - 1)  \n"  // the next head
      "   lds r24, %[tail]             \n"
      "   cp r30, r24                  \n"
      "   breq 2f                      \n"
      "   sts %[head], r30             \n"
      "1: pop r24                      \n"
      "   out __SREG__, r24            \n"
      "   pop r24                      \n"
      "   in r31, %[spare2]            \n"
      "   in r30, %[spare1]            \n"
      "   reti                         \n"
      "2: lds r24, %[lost]             \n"
      "   inc r24                      \n"
      "   sts %[lost], r24             \n"
      "   rjmp 1b                      \n" ::[spare1] "I"(_SFR_IO_ADDR(GPIOR1)),
      [spare2] "I"(_SFR_IO_ADDR(GPIOR2)), [flags] "n"(_SFR_MEM_ADDR(UCSR0A)),
      [data] "n"(_SFR_MEM_ADDR(UDR0)), [errors] "M"(_BV(FE0) | _BV(DOR0)),
      [bytes] "i"(core::from_host.bytes), [head] "i"(&core::from_host.head),
      [tail] "i"(&core::from_host.tail), [lost] "i"(&bytes_lost));
}

int main() {
  set_up();
  for (uint8_t losses_counted = 0;;) {
    while (TICK_DUE) {
      take_due_tick();
      run_tick();
      if (TICK_DUE) core::count(core::OVERRUN);  // the late tick follows at once
      serve_module();
      if (const uint8_t losses = bytes_lost - losses_counted) {
        losses_counted += losses;
        core::count(core::LOST_BYTE, losses);
      }
    }
    if (UCSR0A & _BV(UDRE0) && core::has_for_host()) UDR0 = core::take_for_host();
    if (TCNT1 > LAST_CLOCK_FOR_WORK || TICK_DUE) continue;
    if (!core::work() && !core::has_for_host()) sleep_until_interrupt();
  }
}
