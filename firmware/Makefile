# make          build build/rig.hex as the Arduino IDE would
# make test     run it in an emulator, and the core under sanitizers
# docs/arduino.md lists the Debian packages.

PYTHON ?= python3
ARDUINO_HARDWARE ?= /usr/share/arduino/hardware
ARDUINO_BUILDER ?= /usr/share/arduino-builder

SKETCH := $(wildcard rig/*)
CORE := $(filter-out rig/mega.cpp,$(wildcard rig/*.cpp))
BOOTLOADER := $(ARDUINO_HARDWARE)/arduino/avr/bootloaders/stk500v2/stk500boot_v2_mega2560.hex

.PHONY: all harness test clean
.DELETE_ON_ERROR:

all: build/rig.hex

harness: build/rig.hex build/core build/chip.so build/bootloader.hex

test: harness
	cd .. && $(PYTHON) -m pytest firmware/tests $(PYTEST_FLAGS)

clean:
	rm -rf build

build/sketch:
	mkdir -p $@

# Debian's Arduino core does not compile without DECIMAL_DIG.
build/rig.hex: $(SKETCH) | build/sketch
	arduino-builder -compile -hardware "$(ARDUINO_HARDWARE)" -hardware "$(ARDUINO_BUILDER)" \
	    -tools "$$(dirname "$$(command -v avr-gcc)")" -fqbn arduino:avr:mega:cpu=atmega2560 \
	    -prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__ \
	    -build-path "$(CURDIR)/build/sketch" rig/rig.ino
	cp build/sketch/rig.ino.hex $@

build/core: harness/host.cpp $(SKETCH) | build/sketch
	$(CXX) -std=c++11 -O1 -g -Wall -Wextra -Werror -fsanitize=address,undefined,bounds-strict \
	    -fno-sanitize-recover=all $< $(CORE) -o $@

build/chip.so: harness/chip.c | build/sketch
	$(CC) -O2 -Wall -Werror -shared -fPIC $< -o $@ $$(pkg-config --cflags --libs simavr) -lelf

# Without its start address, a record that simavr complains of.
build/bootloader.hex: $(BOOTLOADER) | build/sketch
	grep -v '^:04000003' $< > $@
