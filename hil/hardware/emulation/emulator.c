// Runs AVR firmware under simavr, with motors, encoders and switches on the chip's pins. It reads no clock.
//
//     emulator FIRMWARE.elf CHIP HERTZ [BOOTLOADER.hex]
//
// Standard input has one command on each line. A pin is written like PB1, and "-" is no pin.
//
//     wheel PWM DIRECTION FORWARD BACKWARD A B                  adds a motor, whose position is in encoder counts
//     door PWM DIRECTION FORWARD BACKWARD CLOSED OPEN EDGE      adds a motor, whose position is 0 when closed, 1 when open
//     motor INDEX TOP_SPEED LAG                                 sets a motor's speed at full power, and its time constant
//     edge 0|1                                                  releases or presses the door's safety edge
//     hang                                                      makes the firmware spin in one place
//     send HEX                                                  queues bytes for the first serial port
//     run MICROSECONDS                                          runs until that time since the start
//
// Only `run` is answered, on standard output: the port's baud rate, each motor's power (-1 to 1) and position, and "x"
// followed by the bytes that the firmware has sent, in hex. If the chip stops, so does this program.
#include <avr_extint.h>
#include <avr_ioport.h>
#include <avr_timer.h>
#include <avr_uart.h>
#include <math.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <sim_hex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_MOTORS = 2, PORTS = 12, QUEUE_SIZE = 4096 };
enum { UCSR0A = 0xC0, UCSR0B = 0xC1, UBRR0L = 0xC4, UBRR0H = 0xC5 };  // the same in all supported chips
enum { WDTCSR = 0x60, WDIF = 0x80, WDIE = 0x40, WDE = 0x08 };
static const double SHORTEST_WATCHDOG = 0.016;  // seconds
static const double FRICTION = 0.05;      // the share of full power that does not yet turn a motor
static const double LONGEST_STEP = 1e-4;  // seconds, of the motors' simulation

typedef struct {
  avr_ioport_t *port;  // NULL for no pin
  int bit;
  avr_timer_t *timer;  // the timer and its compare unit that can modulate the pin, if any
  avr_timer_comp_t *compare;
} pin_t;

typedef struct {
  int is_door;
  pin_t pwm, direction, forward, backward, inputs[3];
  double top_speed, lag, power, speed, position;
} motor_t;

static avr_t *avr;
static motor_t motors[MOST_MOTORS];
static int motor_count, is_edge_pressed;
static avr_cycle_count_t step_cycles;
static avr_ioport_external_t driven[PORTS];  // the levels that the machine holds on each port
static uint8_t queue[QUEUE_SIZE];
static unsigned queue_head, queue_tail;
static int is_port_full;
static FILE *answers, *sent;

static pin_t find_pin(const char *name) {
  pin_t pin = {.bit = name[0] == 'P' ? name[2] - '0' : 0};
  for (avr_io_t *io = avr->io_port; io && name[0] == 'P'; io = io->next) {
    if (!strcmp(io->kind, "port") && ((avr_ioport_t *)io)->name == name[1]) pin.port = (avr_ioport_t *)io;
  }
  for (avr_io_t *io = avr->io_port; io && pin.port; io = io->next) {
    for (int unit = 0; unit < AVR_TIMER_COMP_COUNT && !strcmp(io->kind, "timer"); unit++) {
      avr_timer_comp_t *compare = &((avr_timer_t *)io)->comp[unit];
      if (compare->com_pin.reg == pin.port->r_port && compare->com_pin.bit == pin.bit) {
        pin.timer = (avr_timer_t *)io;
        pin.compare = compare;
      }
    }
  }
  return pin;
}

static int read_word(avr_io_addr_t low, avr_io_addr_t high) { return avr->data[low] | (high ? avr->data[high] << 8 : 0); }

// simavr does not toggle a pin in the timers' phase-correct modes, so the duty cycle is taken from their registers.
static double duty_of_timer(const pin_t *pin) {
  avr_timer_t *timer = pin->timer;
  int mode = avr_regbit_get_array(avr, timer->wgm, 4);
  int top = 255;
  if (timer->r_tcnth) {
    int top_is_icr = mode == 8 || mode == 10 || mode == 14;
    int top_is_ocra = mode == 9 || mode == 11 || mode == 15;
    top = (1 << (7 + (mode & 3))) - 1;
    if (top_is_icr) top = read_word(timer->r_icr, timer->r_icrh);
    if (top_is_ocra) top = read_word(timer->comp[0].r_ocr, timer->comp[0].r_ocrh);
  } else if (mode & 4) {
    top = avr->data[timer->comp[0].r_ocr];
  }
  return fmin(read_word(pin->compare->r_ocr, pin->compare->r_ocrh) / fmax(top, 1), 1);
}

// The share of the time for which the pin is high. A pin that is no output counts as pulled down.
static double duty(const pin_t *pin) {
  if (!(avr->data[pin->port->r_ddr] >> pin->bit & 1)) return 0;
  int output_mode = pin->compare ? avr_regbit_get(avr, pin->compare->com) : 0;
  if (output_mode == 0) return avr->data[pin->port->r_port] >> pin->bit & 1;
  if (output_mode == 1) return 0.5;
  return output_mode == 2 ? duty_of_timer(pin) : 1 - duty_of_timer(pin);
}

// Without the external state, the pull-ups would win at the firmware's next write to the port.
static void drive_input(const pin_t *pin, int level, int is_forced) {
  if (!pin->port) return;
  char name = pin->port->name;
  avr_ioport_external_t *external = &driven[name - 'A'];
  if (!is_forced && (external->value >> pin->bit & 1) == level) return;
  external->name = name;
  external->mask |= 1 << pin->bit;
  external->value = (external->value & ~(1 << pin->bit)) | level << pin->bit;
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(name), external);
  avr_irq_t *irq = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(name), pin->bit);
  if (is_forced) irq->flags |= IRQ_FLAG_INIT;  // Otherwise simavr drops a level that it has seen before a reset.
  avr_raise_irq(irq, level);
}

static void drive_inputs(const motor_t *motor, int is_forced) {
  int count = (long)floor(motor->position) & 3;
  int phase = count ^ count >> 1;
  drive_input(&motor->inputs[0], motor->is_door ? motor->position <= 0 : phase & 1, is_forced);
  drive_input(&motor->inputs[1], motor->is_door ? motor->position >= 1 : phase >> 1, is_forced);
  drive_input(&motor->inputs[2], is_edge_pressed, is_forced);
}

static void move(motor_t *motor, double seconds) {
  double way = motor->direction.port ? 2 * duty(&motor->direction) - 1 : duty(&motor->forward) - duty(&motor->backward);
  motor->power = way * (motor->pwm.port ? duty(&motor->pwm) : 1);
  double pull = copysign(fmax(fabs(motor->power) - FRICTION, 0), motor->power);
  motor->speed += (pull * motor->top_speed - motor->speed) * seconds / (motor->lag + seconds);
  motor->position += motor->speed * seconds;
}

// A chip resets if its watchdog's interrupt is not served by the next timeout. simavr would only raise it again.
static void escalate_watchdog(void) {
  static avr_cycle_count_t unserved_cycles;
  int is_unserved = (avr->data[WDTCSR] & (WDIF | WDIE | WDE)) == (WDIF | WDIE | WDE);
  unserved_cycles = is_unserved ? unserved_cycles + step_cycles : 0;
  if (unserved_cycles > avr->frequency * SHORTEST_WATCHDOG / 2) avr->data[WDTCSR] &= ~WDIE;
}

static avr_cycle_count_t step_machine(avr_t *core, avr_cycle_count_t when, void *unused) {
  for (int index = 0; index < motor_count; index++) {
    move(&motors[index], (double)step_cycles / avr->frequency);
    drive_inputs(&motors[index], 0);
  }
  escalate_watchdog();
  while (queue_tail != queue_head && !is_port_full) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), queue[queue_tail++ % QUEUE_SIZE]);
  }
  return when + step_cycles;
}

static void on_byte_sent(avr_irq_t *irq, uint32_t value, void *unused) { fprintf(sent, "%02x", value & 0xFF); }
static void on_port_ready(avr_irq_t *irq, uint32_t value, void *unused) { is_port_full = 0; }
static void on_port_full(avr_irq_t *irq, uint32_t value, void *unused) { is_port_full = value; }
static void skip_sleep(avr_t *core, avr_cycle_count_t cycles) {}

// A reset clears simavr's timers and flags, so this is repeated after each one.
static void wire_up(void) {
  uint32_t flags = 0;  // no echo to the console, and no sleep while the firmware polls
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
  // Otherwise simavr looks at these pins in every cycle in which they are low, even if their interrupts are off.
  for (int line = 0; line < EXTINT_COUNT; line++) avr_extint_set_strict_lvl_trig(avr, line, 0);
  for (int index = 0; index < motor_count; index++) drive_inputs(&motors[index], 1);
  is_port_full = 0;
  avr_cycle_timer_register(avr, 1, step_machine, NULL);
}

static void add_motor(int is_door) {
  motor_t *motor = &motors[motor_count++];
  pin_t *pins[] = {&motor->pwm, &motor->direction, &motor->forward, &motor->backward,
                   &motor->inputs[0], &motor->inputs[1], &motor->inputs[2]};
  const char *name;
  for (int index = 0; index < 7 && (name = strtok(NULL, " \n")); index++) *pins[index] = find_pin(name);
  motor->is_door = is_door;
}

static double next_number(void) { return atof(strtok(NULL, " \n")); }

static void set_motor(void) {
  motor_t *motor = &motors[(int)next_number()];
  motor->top_speed = next_number();
  motor->lag = next_number();
  // An encoder must not move by more than one count in a step.
  avr_cycle_count_t cycles = avr->frequency * fmin(LONGEST_STEP, 0.9 / fmax(fabs(motor->top_speed), 1));
  if (!step_cycles || cycles < step_cycles) step_cycles = cycles;
}

static void hang(void) {
  const avr_flashaddr_t spare = avr->flashend - 1;
  memcpy(avr->flash + spare, "\xFF\xCF", 2);  // rjmp to itself
  avr->pc = spare;
  avr->state = cpu_Running;
}

// As on a wire, what the firmware does not take is lost.
static void enqueue(const char *hex) {
  for (unsigned byte; queue_head - queue_tail < QUEUE_SIZE && sscanf(hex, "%2x", &byte) == 1; hex += 2) {
    queue[queue_head++ % QUEUE_SIZE] = byte;
  }
}

static double baud_rate(void) {
  int is_on = avr->data[UCSR0B] & 0x18;
  int samples = avr->data[UCSR0A] & 0x02 ? 8 : 16;
  return is_on ? (double)avr->frequency / samples / (read_word(UBRR0L, UBRR0H) + 1) : 0;
}

static void run(double microseconds) {
  char *hex;
  size_t size;
  sent = open_memstream(&hex, &size);
  for (avr_cycle_count_t end = microseconds * avr->frequency / 1e6; avr->cycle < end;) {
    if (!avr_cycle_timer_status(avr, step_machine, NULL)) wire_up();
    for (avr_cycle_count_t next = avr->cycle + avr->frequency / 10000; avr->cycle < next && avr->cycle < end;) {
      int state = avr_run(avr);
      if (state == cpu_Done || state == cpu_Crashed) exit(1);
    }
  }
  fclose(sent);
  fprintf(answers, "%.0f", baud_rate());
  for (int index = 0; index < motor_count; index++) fprintf(answers, " %.4f %.5f", motors[index].power, motors[index].position);
  fprintf(answers, " x%s\n", hex);
  fflush(answers);
  free(hex);
}

static int load_bootloader(const char *file) {
  uint32_t size, start;
  uint8_t *code = read_ihex_file(file, &size, &start);
  if (!code || start + size > avr->flashend + 1) return 0;
  memcpy(avr->flash + start, code, size);
  avr->reset_pc = start;
  return 1;
}

static void listen_to(int line, avr_irq_notify_t callback) {
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), line), callback, NULL);
}

int main(int count, char **arguments) {
  static elf_firmware_t firmware;
  answers = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);  // simavr prints its own messages.
  if (count < 4 || elf_read_firmware(arguments[1], &firmware) || !(avr = avr_make_mcu_by_name(arguments[2]))) return 2;
  avr_init(avr);
  firmware.frequency = atoi(arguments[3]);
  firmware.tracecount = 0;  // Firmware can ask simavr to write a file.
  firmware.command_register_addr = 0;
  avr_load_firmware(avr, &firmware);
  if (count > 4 && !load_bootloader(arguments[4])) return 2;
  avr->codeend = avr->flashend;
  avr->sleep = skip_sleep;
  listen_to(UART_IRQ_OUTPUT, on_byte_sent);
  listen_to(UART_IRQ_OUT_XON, on_port_ready);
  listen_to(UART_IRQ_OUT_XOFF, on_port_full);

  char *line = NULL;
  for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
    const char *command = strtok(line, " \n");
    if (!strcmp(command, "wheel")) add_motor(0);
    if (!strcmp(command, "door")) add_motor(1);
    if (!strcmp(command, "motor")) set_motor();
    if (!strcmp(command, "edge")) is_edge_pressed = next_number();
    if (!strcmp(command, "hang")) hang();
    if (!strcmp(command, "send")) enqueue(strtok(NULL, " \n"));
    if (!strcmp(command, "run")) run(next_number());
  }
}
