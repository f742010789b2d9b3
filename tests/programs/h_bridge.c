// Drives two motors through H-bridges on an ATmega2560: the left one forwards at half power, the right one backwards.
#include <avr/io.h>

int main(void) {
  DDRA = 0b1111;  // forward and backward of the left motor, and of the right one
  DDRB = 1 << 5;
  PORTA = 0b1001;
  ICR1 = 999;
  OCR1A = 500;
  TCCR1A = 1 << COM1A1 | 1 << WGM11;  // fast PWM on PB5, up to ICR1
  TCCR1B = 1 << WGM13 | 1 << WGM12 | 1 << CS10;
  while (!(PINK & 1 << 2) || !(PINK & 1 << 3)) continue;  // until the right encoder has moved by two counts
  PORTA = 0b0001;
  for (;;) continue;
}
