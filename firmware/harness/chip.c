// An ATmega2560 in simavr, wired as docs/arduino.md says, for emulator.py to load.
// It knows the firmware only by its pins and registers. Times are clocks, 16 to the µs.
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_hex.h>
#include <stdlib.h>
#include <string.h>

enum { DDRA = 0x21, PORTA, DDRC = 0x27, PORTC, DDRE = 0x2D, PORTE, DDRH = 0x101, PORTH };
enum { TCCR3A = 0x90, OCR3A = 0x98, TCCR4A = 0xA0, OCR4A = 0xA8, OCR4B = 0xAA, OCR4C = 0xAC };
enum { TIMSK1 = 0x6F, TICK_VECTOR = 17, OUTPUTS = 12, QUEUE_BYTES = 1 << 16, MOST_RECORDS = 4096 };
enum { TO_HOST, TO_MODULE, OUTPUT, RESET };

typedef struct {
  uint64_t clock;
  uint8_t kind, index, value;
} Record;

typedef struct {
  uint64_t ticks;
  uint64_t last_due;
  uint64_t longest_tick;  // from falling due to its end, other interrupts included
  uint64_t longest_masked;
  uint64_t first_light_high;  // clocks for which the pin itself has been high
} Measures;

typedef struct Chip Chip;

typedef struct {
  Chip *chip;
  avr_uart_t *uart;
  uint8_t kind, busy;
  uint16_t head, tail;
  uint8_t queue[QUEUE_BYTES];
} Line;

struct Chip {
  avr_io_t peripheral;  // first, so that simavr's word of a reset finds the rest
  avr_t *avr;
  Line lines[2];
  uint8_t inputs, outputs[OUTPUTS], outputs_touched, in_tick, ticking, was_reset;
  uint64_t masked_since, light_rose, due[256];
  uint8_t dues, dones;
  uint32_t hung_at;
  uint8_t replaced[4], hung;
  Measures measures;
  uint32_t record_count;
  Record records[MOST_RECORDS];
};

static void record(Chip *chip, uint8_t kind, uint8_t index, uint8_t value) {
  chip->records[chip->record_count++] = (Record){chip->avr->cycle, kind, index, value};
}

static void keep_most(uint64_t *most, uint64_t value) {
  if (value > *most) *most = value;
}

// simavr counts 11 bits to a byte. The wire has 10, and so brings more interrupts in each tick.
static uint32_t byte_clocks(Line *line) {
  avr_t *avr = line->chip->avr;
  avr_uart_t *uart = line->uart;
  uint32_t divisor = avr_regbit_get(avr, uart->ubrrh) << 8 | avr_regbit_get(avr, uart->ubrrl);
  return uart->cycles_per_byte = 10 * (divisor + 1) * (avr_regbit_get(avr, uart->u2x) ? 8 : 16);
}

static avr_cycle_count_t deliver(avr_t *avr, avr_cycle_count_t when, void *param) {
  Line *line = param;
  line->busy = line->head != line->tail;
  if (!line->busy) return 0;
  uint32_t clocks = byte_clocks(line);
  avr_raise_irq(line->uart->io.irq + UART_IRQ_INPUT, line->queue[line->tail++]);
  return when + clocks;
}

static void on_byte(avr_irq_t *irq, uint32_t value, void *param) {
  Line *line = param;
  byte_clocks(line);
  record(line->chip, line->kind, 0, value);
}

static void on_register(avr_irq_t *irq, uint32_t value, void *param) {
  ((Chip *)param)->outputs_touched = 1;
}

static void on_reset(avr_io_t *peripheral) { ((Chip *)peripheral)->was_reset = 1; }

static void on_tick_due(avr_irq_t *irq, uint32_t value, void *param) {
  Chip *chip = param;
  if (value && chip->avr->data[TIMSK1]) {
    chip->measures.last_due = chip->due[chip->dues++] = chip->avr->cycle;
  }
}

static void on_first_light(avr_irq_t *irq, uint32_t value, void *param) {
  Chip *chip = param;
  if (chip->light_rose) chip->measures.first_light_high += chip->avr->cycle - chip->light_rose;
  chip->light_rose = value & 1 ? chip->avr->cycle : 0;
}

static uint8_t level(const uint8_t *data, int port, int bit) {
  return (data[port] & data[port - 1]) >> bit & 1;  // a port's direction register is just below it
}

// A dimmed light is reported by its setting, in place of 125,000 edges a second.
static uint8_t duty(const uint8_t *data, int port, int bit, int control, int connect, int compare) {
  if (data[control] >> connect & data[port - 1] >> bit & 1) return data[compare] + 1;
  return level(data, port, bit) ? 255 : 0;
}

static void look_at_outputs(Chip *chip) {
  const uint8_t *data = chip->avr->data;
  const uint8_t now[OUTPUTS] = {
      0, 0, level(data, PORTA, 4), level(data, PORTA, 5),
      duty(data, PORTE, 3, TCCR3A, 7, OCR3A), duty(data, PORTH, 3, TCCR4A, 7, OCR4A),
      duty(data, PORTH, 4, TCCR4A, 5, OCR4B), duty(data, PORTH, 5, TCCR4A, 3, OCR4C),
      level(data, PORTA, 0), level(data, PORTA, 1), level(data, PORTA, 2), level(data, PORTA, 3)};
  for (int index = 0; index < OUTPUTS; ++index) {
    if (now[index] != chip->outputs[index]) record(chip, OUTPUT, index, now[index]);
  }
  memcpy(chip->outputs, now, OUTPUTS);
  if (chip->in_tick && !level(data, PORTC, 0) && chip->dones != chip->dues) {
    keep_most(&chip->measures.longest_tick, chip->avr->cycle - chip->due[chip->dones++]);
    ++chip->measures.ticks;
    chip->ticking = 1;
  }
  chip->in_tick = level(data, PORTC, 0);
  chip->outputs_touched = 0;
}

void chip_set_inputs(Chip *chip, uint8_t levels) {
  chip->inputs = levels;
  // Driven from outside, so that a pull-up does not win.
  avr_ioport_external_t driven = {.name = 'K', .mask = 0x7F, .value = levels};
  avr_ioctl(chip->avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('K'), &driven);
  for (int bit = 0; bit < 7; ++bit) {
    avr_raise_irq(avr_io_getirq(chip->avr, AVR_IOCTL_IOPORT_GETIRQ('K'), bit), levels >> bit & 1);
  }
}

void chip_send(Chip *chip, int port, const uint8_t *bytes, uint32_t count) {
  Line *line = &chip->lines[port];
  while (count--) line->queue[line->head++] = *bytes++;
  if (!line->busy) avr_cycle_timer_register(chip->avr, 1, deliver, line);
  line->busy = 1;
}

// A reset drops simavr's timers, pin levels and serial settings.
static void after_reset(Chip *chip) {
  if (chip->hung) memcpy(chip->avr->flash + chip->hung_at, chip->replaced, 4);
  chip->hung = chip->ticking = chip->in_tick = chip->dues = chip->dones = 0;
  chip->masked_since = chip->was_reset = 0;
  for (int port = 0; port < 2; ++port) {
    chip->lines[port].busy = chip->lines[port].uart->flags = 0;
    chip_send(chip, port, NULL, 0);
  }
  chip_set_inputs(chip, ~chip->inputs);
  chip_set_inputs(chip, ~chip->inputs);
  look_at_outputs(chip);
}

void chip_reset(Chip *chip) {
  avr_reset(chip->avr);
  after_reset(chip);
}

// Puts an endless loop where the program is, until the next reset.
void chip_hang(Chip *chip, int with_interrupts) {
  const uint8_t loop[4] = {with_interrupts ? 0x78 : 0xF8, 0x94, 0xFF, 0xCF};  // sei or cli; rjmp .
  chip->hung = 1;
  chip->hung_at = chip->avr->pc;
  memcpy(chip->replaced, chip->avr->flash + chip->hung_at, 4);
  memcpy(chip->avr->flash + chip->hung_at, loop, 4);
}

static void no_sleep(avr_t *avr, avr_cycle_count_t clocks) {}
static void no_log(avr_t *avr, const int level, const char *format, va_list arguments) {}
static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *param) { return 0; }

// Runs to that clock, or until the records are nearly full. Gives how many there are, or -1.
int chip_run(Chip *chip, uint64_t until) {
  avr_t *avr = chip->avr;
  if (until > avr->cycle) avr_cycle_timer_register(avr, until - avr->cycle, wake, chip);
  while (avr->cycle < until && chip->record_count < MOST_RECORDS - 4 * OUTPUTS) {
    avr->run(avr);
    if (avr->state != cpu_Running && avr->state != cpu_Sleeping) return -1;
    if (chip->was_reset) {
      record(chip, RESET, 0, 0);
      after_reset(chip);
    }
    if (chip->outputs_touched) look_at_outputs(chip);
    if (!chip->ticking) continue;
    if (!avr->sreg[S_I]) {
      if (!chip->masked_since) chip->masked_since = avr->cycle;
    } else if (chip->masked_since) {
      keep_most(&chip->measures.longest_masked, avr->cycle - chip->masked_since);
      chip->masked_since = 0;
    }
  }
  const int count = chip->record_count;
  chip->record_count = 0;
  return count;
}

// Loads an Intel hex file. One that lies above address 0 is a bootloader, and runs at each reset.
int chip_load(Chip *chip, const char *path) {
  ihex_chunk_p chunks;
  const int count = read_ihex_chunks(path, &chunks);
  if (count <= 0) return -1;
  for (int n = 0; n < count; ++n) {
    memcpy(chip->avr->flash + chunks[n].baseaddr, chunks[n].data, chunks[n].size);
  }
  if (chunks[0].baseaddr) chip->avr->pc = chip->avr->reset_pc = chunks[0].baseaddr;
  free_ihex_chunks(chunks);
  return 0;
}

Chip *chip_new(void) {
  static const int WATCHED[] = {DDRA, PORTA,  PORTC,  DDRE,  PORTE, DDRH,
                                PORTH, TCCR3A, TCCR4A, OCR3A, OCR4A, OCR4B, OCR4C};
  Chip *chip = calloc(1, sizeof *chip);
  avr_global_logger_set(no_log);
  avr_t *avr = chip->avr = avr_make_mcu_by_name("atmega2560");
  avr_init(avr);
  avr->frequency = 16000000;
  avr->codeend = avr->flashend;
  avr->sleep = no_sleep;
  memset(avr->data + avr->ioend + 1, 0xA5, avr->ramend - avr->ioend);  // RAM wakes up dirty
  chip->peripheral = (avr_io_t){.kind = "harness", .reset = on_reset};
  avr_register_io(avr, &chip->peripheral);

  for (avr_io_t *io = avr->io_port; io; io = io->next) {
    avr_uart_t *uart = (avr_uart_t *)io;
    if (strcmp(io->kind, "uart") || uart->name > '1') continue;
    Line *line = &chip->lines[uart->name - '0'];
    *line = (Line){.chip = chip, .uart = uart, .kind = uart->name == '0' ? TO_HOST : TO_MODULE};
    avr_irq_register_notify(io->irq + UART_IRQ_OUTPUT, on_byte, line);
  }
  for (size_t n = 0; n < sizeof WATCHED / sizeof *WATCHED; ++n) {
    avr_irq_register_notify(avr_iomem_getirq(avr, WATCHED[n], NULL, AVR_IOMEM_IRQ_ALL), on_register,
                            chip);
  }
  avr_irq_register_notify(avr_get_interrupt_irq(avr, TICK_VECTOR) + AVR_INT_IRQ_PENDING,
                          on_tick_due, chip);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('E'), 3), on_first_light,
                          chip);
  after_reset(chip);
  return chip;
}

void chip_free(Chip *chip) {
  avr_terminate(chip->avr);
  free(chip);
}

uint64_t chip_clock(Chip *chip) { return chip->avr->cycle; }
uint32_t chip_byte_clocks(Chip *chip, int port) { return byte_clocks(&chip->lines[port]); }
uint32_t chip_room(Chip *chip, int port) {
  return (uint16_t)(chip->lines[port].tail - chip->lines[port].head - 1);
}
Record *chip_records(Chip *chip) { return chip->records; }
Measures *chip_measures(Chip *chip) { return &chip->measures; }
uint8_t *chip_ram(Chip *chip) { return chip->avr->data + chip->avr->ioend + 1; }
