# Builds the two sketches without the Arduino IDE: apt install gcc-avr avr-libc arduino-core-avr
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
FREQUENCY ?= 16000000
# Not within this folder, because all of it goes into the wheel.
BUILD ?= ../../build/firmware

CORE := $(ARDUINO)/cores/arduino
CORE_FILES := main.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp abi.cpp hooks.c wiring.c wiring_analog.c wiring_digital.c
CORE_OBJECTS := $(CORE_FILES:%=$(BUILD)/%.o)
# Debian's compiler does not define DECIMAL_DIG for the core.
AVR_GCC := avr-gcc -mmcu=atmega328p -DF_CPU=$(FREQUENCY)L -DDECIMAL_DIG=__DECIMAL_DIG__ -Os \
	-ffunction-sections -fdata-sections -I$(CORE) -I$(ARDUINO)/variants/standard

all: $(BUILD)/hil_base.elf $(BUILD)/hil_door.elf

$(BUILD)/%.o: $(CORE)/%
	@mkdir -p $(BUILD)
	$(AVR_GCC) -w -std=gnu++11 -c $< -o $@

.SECONDARY:
.SECONDEXPANSION:
$(BUILD)/%.elf: $$*/$$*.ino libraries/HilLink/HilLink.h $(CORE_OBJECTS)
	$(AVR_GCC) -Wall -Werror -std=gnu++11 -Ilibraries/HilLink -x c++ $< -x none $(CORE_OBJECTS) -Wl,--gc-sections -o $@
