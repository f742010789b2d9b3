// A differential-drive base for the driver `hil-base`, on an ATmega328P. See docs/drivers/firmware.md for the wiring.
#include <HilLink.h>
#include <util/atomic.h>

// Suit these to the motors. The gains are in shares of full power, for an error of TOP_SPEED.
const float TOP_SPEED = 8000;  // encoder counts per second at full power, roughly
const float GAIN = 0.8;
const float INTEGRAL_GAIN = 8;  // per second

const uint32_t FRAME_MS = 20;
const uint8_t REVERSED_FRAMES = 8;  // for which a wheel may turn against its motor without slowing down
const uint8_t FIRST_ENCODER_PIN = 2;  // D2 and D3 are the left encoder's A and B, D4 and D5 the right one's.

class Wheel {
 public:
  const HilMotor motor;
  int32_t count = 0;  // as of the latest frame
  bool isReversed = false;  // Its motor has turned against its encoder. Only a restart clears this.

  explicit Wheel(HilMotor motor) : motor(motor) {}

  // Called from the interrupt, with A in bit 0 and B in bit 1. A leads when the wheel rolls forward.
  void sense(uint8_t phase) {
    static const int8_t STEPS[4][4] = {{0, 1, -1, 0}, {-1, 0, 0, 1}, {1, 0, 0, -1}, {0, -1, 1, 0}};
    steps_ += STEPS[phase_][phase];
    phase_ = phase;
  }

  void aim(int32_t target) {
    if (target == 0 && target_ != 0) {  // A stop does not wait for the next frame.
      motor.power(0);
      integral_ = 0;
      opposedFrames_ = 0;
    }
    target_ = target;
  }

  void control(float seconds) {
    int16_t steps;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
      steps = steps_;
      steps_ = 0;
    }
    count = static_cast<uint32_t>(count) + steps;  // Unsigned, so that it may wrap.
    if (target_ == 0) return;
    float error = (target_ - steps / seconds) / TOP_SPEED;
    float share = target_ / TOP_SPEED + GAIN * error + integral_;
    if (fabs(share) < 1 || share * error < 0) integral_ += INTEGRAL_GAIN * error * seconds;  // no wind-up
    watchDirection(share, steps / seconds);
    motor.power(isReversed ? 0 : 255 * constrain(share, -1, 1));
  }

 private:
  volatile int16_t steps_ = 0;
  uint8_t phase_ = 0;
  int32_t target_ = 0;
  float integral_ = 0;
  uint8_t opposedFrames_ = 0;
  float opposedSpeed_ = 0;  // in the first of those frames

  // A wheel that is being braked also turns against its motor, but it slows down.
  void watchDirection(float share, float speed) {
    bool isOpposed = share * speed < 0 && fabs(share) > 0.4 && fabs(speed) > 0.05 * TOP_SPEED;
    if (!isOpposed) {
      opposedFrames_ = 0;
    } else if (opposedFrames_++ == 0) {
      opposedSpeed_ = fabs(speed);
    } else if (opposedFrames_ > REVERSED_FRAMES) {
      isReversed = fabs(speed) > 0.95 * opposedSpeed_;
      opposedFrames_ = 0;
    }
  }
};

HilLink link;
Wheel left({9, 8}), right({10, 12});
uint32_t frameStart = 0;

ISR(PCINT2_vect) {
  uint8_t pins = PIND >> FIRST_ENCODER_PIN;
  left.sense(pins & 3);
  right.sense(pins >> 2 & 3);
}

void setup() {
  left.motor.begin();
  right.motor.begin();
  for (uint8_t pin = FIRST_ENCODER_PIN; pin < FIRST_ENCODER_PIN + 4; pin++) pinMode(pin, INPUT_PULLUP);
  PCMSK2 = 0b1111 << FIRST_ENCODER_PIN;
  PCICR = bit(PCIE2);
  link.begin();
}

void loop() {
  const HilLink::Order &order = link.poll();
  const char *fault = left.isReversed ? "left" : right.isReversed ? "right" : nullptr;
  bool driving = order.kind == 'V' && !fault;
  left.aim(driving ? order.values[0] : 0);
  right.aim(driving ? order.values[1] : 0);

  uint32_t now = millis();
  if (now - frameStart < FRAME_MS) return;
  float seconds = (now - frameStart) / 1000.0;
  frameStart = now;
  left.control(seconds);
  right.control(seconds);
  char counts[24];
  snprintf(counts, sizeof counts, "%ld,%ld", left.count, right.count);
  link.report('B', now, counts);
  if (fault) link.report('F', now, fault);
}
