// The board's end of the serial protocol in docs/drivers/firmware.md, and the two watchdogs.
//
// An order repeats the time of the latest report that the host has read, and holds for a fixed time from then. So the
// motors stop when either direction of the line fails, and an order that was held up on the way does nothing.
#pragma once

#include <Arduino.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/crc16.h>

class HilLink {
 public:
  static const uint32_t BAUD = 57600;
  static const uint32_t ORDER_LIFE_MS = 250;
  static const char STOP = 'S';

  struct Order {
    char kind;
    uint32_t stamp;
    int32_t values[2];
  };

  void begin() {
    Serial.begin(BAUD);
    wdt_enable(WDTO_30MS);
    WDTCSR |= bit(WDIE);  // The interrupt below comes first. The chip is reset only if that cannot run.
  }

  // Call this in every pass of loop(). It returns the order in force, which is STOP if there is none.
  const Order &poll() {
    wdt_reset();
    if (!Serial.available()) sleep_mode();  // until the next interrupt; that of millis() comes within about 2 ms
    if (Serial.available()) take(Serial.read());
    if (!isFresh(order_)) order_.kind = STOP;
    return order_;
  }

  // Send a report. `fields` is what follows the time.
  void report(char kind, uint32_t stamp, const char *fields) {
    char body[LONGEST], frame[LONGEST + 8];
    snprintf(body, sizeof body, "%c,%lu,%s", kind, stamp, fields);
    int length = snprintf(frame, sizeof frame, "$%s*%04X\n", body, checksum(body));
    if (Serial.availableForWrite() >= length) Serial.write(frame);  // Waiting for room would delay a stop.
  }

 private:
  static const uint8_t LONGEST = 48;
  static const uint8_t OUTSIDE = 255;

  char line_[LONGEST];
  uint8_t length_ = OUTSIDE;
  Order order_ = {STOP, 0, {0, 0}};

  static bool isFresh(const Order &order) { return millis() - order.stamp < ORDER_LIFE_MS; }

  static uint16_t checksum(const char *text) {
    uint16_t crc = 0xFFFF;
    while (*text) crc = _crc_xmodem_update(crc, *text++);
    return crc;
  }

  void take(char byte) {
    if (byte == '$') {
      length_ = 0;
    } else if (length_ >= LONGEST) {
      length_ = OUTSIDE;
    } else if (byte == '\r' || byte == '\n') {
      line_[length_] = '\0';
      length_ = OUTSIDE;
      parse();
    } else {
      line_[length_++] = byte;
    }
  }

  void parse() {
    char *star = strchr(line_, '*'), *end;
    if (star == nullptr || star == line_ || strlen(star) != 5) return;
    *star = '\0';
    if (strtoul(star + 1, &end, 16) != checksum(line_) || *end) return;

    Order order = {line_[0], 0, {0, 0}};
    end = line_ + 1;
    if (*end == ',') order.stamp = strtoul(end + 1, &end, 10);
    else if (order.kind != STOP) return;
    for (int32_t &value : order.values) {
      if (*end == ',') value = strtol(end + 1, &end, 10);
    }
    if (!*end && (order.kind == STOP || isFresh(order))) order_ = order;
  }
};

// The sketch has hung. This releases the pins and starts it again without a reset, because the bootloader of a Pro Mini
// or an older Nano leaves the watchdog running after one, and is then reset by it for ever.
ISR(WDT_vect) {
  TCCR0A = TCCR1A = TCCR2A = 0;
  PORTB = PORTC = PORTD = 0;
  DDRB = DDRC = DDRD = 0;
  TIMSK0 = TIMSK1 = TIMSK2 = PCICR = EIMSK = UCSR0B = 0;
  MCUSR = 0;
  wdt_disable();
  asm volatile("jmp 0");
}

// A motor behind a driver with one PWM input and one for the direction.
struct HilMotor {
  uint8_t pwmPin, directionPin;

  void begin() const {
    pinMode(pwmPin, OUTPUT);
    pinMode(directionPin, OUTPUT);
  }

  // From -255, full reverse, to 255.
  void power(int duty) const {
    if (duty) digitalWrite(directionPin, duty > 0);
    analogWrite(pwmPin, abs(duty));
  }
};
