// A queue of bytes with one writer and one reader, either of which may be an interrupt.
#pragma once

#include "board.h"

template <uint16_t SIZE>
struct Ring {
  static_assert(SIZE <= 256 && (SIZE & (SIZE - 1)) == 0, "indices are bytes that wrap");

  volatile uint8_t bytes[SIZE];
  volatile uint8_t head, tail;

  static INLINE uint8_t wrap(uint8_t index) { return index & (SIZE - 1); }

  INLINE bool empty() const { return head == tail; }
  INLINE uint8_t room() const { return wrap(tail - head - 1); }
  INLINE void clear() { tail = head; }

  INLINE uint8_t pop() {
    CHECK(!empty());
    const uint8_t at = tail;
    const uint8_t byte = bytes[at];
    tail = wrap(at + 1);
    return byte;
  }

  // Adds several bytes for the price of one update of the head.
  class Writer {
   public:
    INLINE explicit Writer(Ring& ring) : ring_(ring), at_(ring.head) {}
    INLINE ~Writer() { ring_.head = at_; }

    INLINE void put(uint8_t byte) {
      ring_.bytes[at_] = byte;
      at_ = wrap(at_ + 1);
      CHECK(at_ != ring_.tail);
    }

    INLINE void put(const void* source, uint8_t count) {
      CHECK(count);
      const uint8_t* from = static_cast<const uint8_t*>(source);
      do {
        put(*from++);
      } while (--count);
    }

    INLINE void put_u32(const uint32_t& value) {
      const uint8_t* from = reinterpret_cast<const uint8_t*>(&value);
      put(from[0]);
      put(from[1]);
      put(from[2]);
      put(from[3]);
    }

   private:
    Ring& ring_;
    uint8_t at_;
  };

  INLINE void push(uint8_t byte) { Writer(*this).put(byte); }
  INLINE void push(const void* source, uint8_t count) { Writer(*this).put(source, count); }
};
