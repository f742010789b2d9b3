// Runs a sketch of devices/firmware under simavr, in real time, with motors, encoders and end switches on its pins.
//
//     emulator base|door SKETCH.elf BOOTLOADER.hex FD
//
// The board's serial port is the open file FD. Every 10 ms it prints what is true: the board's time in milliseconds,
// then the power (-1 to 1) and the position (in counts) of each motor. On standard input, `j` jams the motors or frees
// them, `h` hangs the sketch, `e` presses the door's safety edge or lets it go, `r` swaps the right motor's leads, and
// `m` makes the machine heavy. It ends with standard input. The sketch starts at once; a reset runs the bootloader.
#include <avr_extint.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <fcntl.h>
#include <math.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <sim_hex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { HERTZ = 8000000, STEP_US = 100, DOOR_TRAVEL = 4000 };
enum { PORTB = 0x25, TCCR1A = 0x80, OCR1AL = 0x88, OCR1BL = 0x8A };  // addresses in an ATmega328P
static const double FRICTION = 0.05;
static double lag = 0.06;

// The motors are unlike each other and weaker than the sketch assumes, so only a closed loop drives straight.
static struct motor {
  int pwm_bit, direction_bit, compare_bit, compare_register;
  double top_speed, power, speed, position;
} motors[2] = {{1, 0, 7, OCR1AL, 7600, 0, 0, 0}, {2, 4, 5, OCR1BL, 6600, 0, 0, 0}};

static avr_t *avr;
static int serial, is_door, is_jammed, is_edge_pressed;

static void move(struct motor *motor) {
  const uint8_t *data = avr->data;
  int is_modulated = data[TCCR1A] >> motor->compare_bit & 1;
  double duty = is_modulated ? data[motor->compare_register] / 255.0 : data[PORTB] >> motor->pwm_bit & 1;
  motor->power = data[PORTB] >> motor->direction_bit & 1 ? duty : -duty;
  double pull = is_jammed ? 0 : copysign(fmax(duty - FRICTION, 0), motor->power);
  motor->speed += (pull * motor->top_speed - motor->speed) * STEP_US / 1e6 / lag;
  motor->position += motor->speed * STEP_US / 1e6;
}

static int quadrature(const struct motor *motor) {
  int count = (long)floor(motor->position) & 3;
  return count ^ count >> 1;
}

// Sets D2 to D5. Without the external state, the pull-ups would win at the sketch's next write to the port.
static void set_inputs(int levels) {
  avr_ioport_external_t external = {.name = 'D', .mask = 0xF << 2, .value = levels << 2};
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &external);
  for (int bit = 0; bit < 4; bit++) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2 + bit), levels >> bit & 1);
  }
}

static avr_cycle_count_t step_machine(avr_t *core, avr_cycle_count_t when, void *unused) {
  static int before = -1;
  move(&motors[0]);
  move(&motors[1]);
  int switches = (motors[0].position <= 0) | (motors[0].position >= DOOR_TRAVEL) << 1 | is_edge_pressed << 2;
  int levels = is_door ? switches : quadrature(&motors[0]) | quadrature(&motors[1]) << 2;
  if (levels != before || core->cycle < HERTZ / 1000) set_inputs(before = levels);
  return when + HERTZ / 1000000 * STEP_US;
}

static void transmit(avr_irq_t *irq, uint32_t value, void *unused) {
  uint8_t byte = value;
  if (write(serial, &byte, 1) < 0) return;  // As on a wire, what nobody reads is lost.
}

static void hang(void) {
  const avr_flashaddr_t spare = avr->flashend - 1;
  memcpy(avr->flash + spare, "\xFF\xCF", 2);  // rjmp to itself
  avr->pc = spare;
  avr->state = cpu_Running;
}

static void exchange(long ms) {
  uint8_t bytes[4];  // a little less than the line carries in a millisecond
  for (ssize_t count = read(serial, bytes, sizeof bytes), i = 0; i < count; i++) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), bytes[i]);
  }
  if (ms % 10) return;
  printf("%ld %.3f %.3f %.1f %.1f\n", ms, motors[0].power, motors[1].power, motors[0].position, motors[1].position);
  char key = 0;
  if (read(STDIN_FILENO, &key, 1) == 0) exit(0);
  is_jammed ^= key == 'j';
  is_edge_pressed ^= key == 'e';
  if (key == 'r') motors[1].top_speed *= -1;
  if (key == 'm') lag = 0.6;
  if (key == 'h') hang();
}

static void keep_time(long ms) {
  static double start;
  struct timespec clock;
  clock_gettime(CLOCK_MONOTONIC, &clock);
  double now = clock.tv_sec * 1e3 + clock.tv_nsec / 1e6;
  if (!start) start = now;
  if (start + ms > now) usleep((start + ms - now) * 1000);
}

// A reset clears simavr's timers and flags.
static void wire_up(void) {
  uint32_t flags = 0;  // no echo to the console, and no sleep while the sketch polls
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
  // Otherwise simavr looks at D2 and D3 in every cycle in which they are low, though their interrupts are off.
  for (int line = 0; line < 2; line++) avr_extint_set_strict_lvl_trig(avr, line, 0);
  if (!avr_cycle_timer_status(avr, step_machine, NULL)) avr_cycle_timer_register(avr, 1, step_machine, NULL);
}

static void skip_sleep(avr_t *core, avr_cycle_count_t cycles) {}

int main(int count, char **arguments) {
  static elf_firmware_t sketch;
  if (count != 5 || elf_read_firmware(arguments[2], &sketch)) return 2;
  is_door = !strcmp(arguments[1], "door");
  serial = atoi(arguments[4]);
  fcntl(serial, F_SETFL, O_NONBLOCK);
  fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
  setvbuf(stdout, NULL, _IOLBF, 0);

  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  sketch.frequency = HERTZ;
  avr_load_firmware(avr, &sketch);
  uint32_t size, start;
  uint8_t *bootloader = read_ihex_file(arguments[3], &size, &start);
  if (!bootloader) return 2;
  memcpy(avr->flash + start, bootloader, size);
  avr->reset_pc = start;
  avr->codeend = avr->flashend;
  avr->sleep = skip_sleep;
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), transmit, NULL);
  for (long ms = 0;; ms++) {
    wire_up();
    exchange(ms);
    keep_time(ms);
    for (avr_cycle_count_t end = (ms + 1ULL) * (HERTZ / 1000); avr->cycle < end;) {
      int state = avr_run(avr);
      if (state == cpu_Done || state == cpu_Crashed) return 1;
    }
  }
}
