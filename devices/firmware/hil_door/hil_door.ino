// A door between two end switches for the driver `hil-door`, on an ATmega328P. See docs/drivers/firmware.md.
// It moves only while it is told to. If its safety edge is pressed while it closes, it opens again.
#include <HilLink.h>

// Suit these to the door.
const int POWER = 200;                    // of 255
const uint32_t LONGEST_TRAVEL_MS = 5000;  // After this the door counts as jammed.

const uint32_t REPORT_MS = 50;
// Each switch joins its pin to ground until the door presses it, so a broken wire stops the motor too.
const uint8_t CLOSED_PIN = 2, OPEN_PIN = 3;
const uint8_t EDGE_PIN = 4;  // wired likewise, so with a broken wire the door does not close
const HilMotor motor = {9, 8};

enum Way : int8_t { CLOSE = -1, REST = 0, OPEN = 1 };

HilLink link;
Way moving = REST;
Way jammed = REST;  // That way stays barred until the door is sent the other way, or is found at that end.
bool isReversed = false;  // by the safety edge; it does not close again until it has been told to open
uint32_t movingSince = 0, reportedAt = 0;

const char *state(bool atClosed, bool atOpen) {
  if (atClosed && atOpen) return "unknown";
  if (jammed != REST) return "jammed";
  if (moving != REST) return moving == OPEN ? "opening" : "closing";
  return atOpen ? "open" : atClosed ? "closed" : "stopped";
}

void setup() {
  motor.begin();
  pinMode(CLOSED_PIN, INPUT_PULLUP);
  pinMode(OPEN_PIN, INPUT_PULLUP);
  pinMode(EDGE_PIN, INPUT_PULLUP);
  link.begin();
}

void loop() {
  char order = link.poll().kind;
  uint32_t now = millis();
  bool atClosed = digitalRead(CLOSED_PIN), atOpen = digitalRead(OPEN_PIN);
  Way wanted = order == 'O' ? OPEN : order == 'C' ? CLOSE : REST;
  auto isAtEnd = [&](Way way) { return (way == OPEN && atOpen) || (way == CLOSE && atClosed); };

  bool isBlocked = wanted == CLOSE && !atClosed && digitalRead(EDGE_PIN);
  if (isBlocked && !atOpen) isReversed = true;
  if (wanted == OPEN) isReversed = false;
  if (wanted == CLOSE && (isBlocked || isReversed)) wanted = OPEN;

  if (moving != REST && now - movingSince > LONGEST_TRAVEL_MS) jammed = moving;
  if (wanted == -jammed || isAtEnd(jammed)) jammed = REST;
  Way way = wanted == jammed || isAtEnd(wanted) ? REST : wanted;
  if (way != moving) {
    moving = way;
    movingSince = now;
    motor.power(POWER * way);
  }

  if (now - reportedAt >= REPORT_MS) {
    reportedAt = now;
    link.report('D', now, state(atClosed, atOpen));
    if (isBlocked || isReversed) link.report('F', now, "edge");
  }
}
