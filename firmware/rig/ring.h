// A queue of bytes with one writer and one reader, either of which may be an interrupt.
#pragma once

#include "board.h"

template <uint16_t SIZE>
class Ring {
  static_assert(SIZE <= 256 && (SIZE & (SIZE - 1)) == 0, "indices are bytes that wrap");

 public:
  INLINE bool empty() const { return head_ == tail_; }
  INLINE uint8_t room() const { return wrap(tail_ - head_ - 1); }
  INLINE void clear() { tail_ = head_; }

  INLINE void push(uint8_t byte) {
    CHECK(room());
    const uint8_t at = head_;
    bytes_[at] = byte;
    head_ = wrap(at + 1);
  }

  NOINLINE void push(const void* source, uint8_t count) {
    CHECK(count && count <= room());
    const uint8_t* from = static_cast<const uint8_t*>(source);
    uint8_t at = head_;
    do {
      bytes_[at] = *from++;
      at = wrap(at + 1);
    } while (--count);
    head_ = at;
  }

  INLINE uint8_t pop() {
    CHECK(!empty());
    const uint8_t at = tail_;
    const uint8_t byte = bytes_[at];
    tail_ = wrap(at + 1);
    return byte;
  }

 private:
  static INLINE uint8_t wrap(uint8_t index) { return index & (SIZE - 1); }

  volatile uint8_t head_, tail_;
  volatile uint8_t bytes_[SIZE];
};
