// The portable core on a PC, for the sanitizers. It obeys lines on standard input:
//
//   host HEX      bytes from the host        module HEX    bytes from the module
//   inputs BITS   the input levels           drain N       the most bytes sent in a cycle
//   run CYCLE     run through that cycle, printing "CYCLE KIND HEX" lines and then an empty one
//
// Code takes no time here: all waiting work is done before each tick.
#include <cstdio>
#include <cstring>
#include <deque>
#include <iostream>
#include <string>

#include "../rig/core.h"

namespace {

std::deque<uint8_t> incoming;
unsigned long cycle, inputs, drain = 256;
core::Levels shown;

std::deque<uint8_t> from_hex(const std::string& text) {
  std::deque<uint8_t> bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    bytes.push_back(std::stoul(text.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

bool has_for_module() { return !core::to_module.empty(); }
uint8_t take_for_module() { return core::to_module.pop(); }

void print(const char* kind, bool (*has)(), uint8_t (*take)()) {
  if (!has()) return;
  printf("%lu %s ", cycle, kind);
  for (unsigned long sent = 0; sent < drain && has(); ++sent) printf("%02x", take());
  printf("\n");
}

void run_cycle() {
  ++cycle;
  do {
    for (; !incoming.empty() && core::from_host.room(); incoming.pop_front()) {
      core::from_host.push(incoming.front());
    }
  } while (core::work());
  core::tick(inputs);

  print("host", core::has_for_host, core::take_for_host);
  if (memcmp(&core::pins, &shown, sizeof shown)) {
    shown = core::pins;
    printf("%lu pins %02x", cycle, shown.lines);
    for (uint8_t duty : shown.lights) printf("%02x", duty);
    printf("\n");
  }
  print("module", has_for_module, take_for_module);
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  for (std::string order, value; std::cin >> order >> value;) {
    if (order == "host") {
      for (uint8_t byte : from_hex(value)) incoming.push_back(byte);
    } else if (order == "module") {
      for (uint8_t byte : from_hex(value)) core::receive_from_module(byte);
    } else if (order == "inputs") {
      inputs = std::stoul(value);
    } else if (order == "drain") {
      drain = std::stoul(value);
    } else {
      for (const unsigned long last = std::stoul(value); cycle < last;) run_cycle();
      printf("\n");
      fflush(stdout);
    }
  }
}
