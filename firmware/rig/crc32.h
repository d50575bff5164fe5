// The CRC-32 of zlib, a byte at a time.
#pragma once

#include "board.h"

namespace crc32 {

constexpr uint32_t START = 0xFFFFFFFF;
// What is left after any bytes followed by their own checksum, low byte first.
constexpr uint32_t INTACT = 0xDEBB20E3;

constexpr uint32_t entry(uint32_t value, uint8_t bits = 8) {
  return bits ? entry(value & 1 ? 0xEDB88320 ^ value >> 1 : value >> 1, bits - 1) : value;
}

#define CRC_4(n) entry(n), entry(n + 1), entry(n + 2), entry(n + 3)
#define CRC_16(n) CRC_4(n), CRC_4(n + 4), CRC_4(n + 8), CRC_4(n + 12)
#define CRC_64(n) CRC_16(n), CRC_16(n + 16), CRC_16(n + 32), CRC_16(n + 48)
constexpr uint32_t TABLE[256] IN_FLASH = {CRC_64(0), CRC_64(64), CRC_64(128), CRC_64(192)};

INLINE uint32_t add(uint32_t crc, uint8_t byte) {
  return pgm_read_dword(&TABLE[uint8_t(crc ^ byte)]) ^ crc >> 8;
}

}  // namespace crc32
