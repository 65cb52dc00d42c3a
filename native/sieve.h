// Skips to where a match may be, so that the DFA sees few lines.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <vector>

#include "text.h"

namespace firsthand {

// Mirrors firsthand.engine.fragments.Fragment.
struct Fragment {
  size_t rarest;
  std::vector<std::bitset<256>> bytes;
};

// The fragments share eight buckets, one a bit. A bucket stays open at a place in the text while
// the next bytes fit the rarest ones of its fragments, and only then are those compared in full.
class Sieve {
 public:
  static constexpr size_t kWidth = 4;

  explicit Sieve(std::vector<Fragment> fragments);
  bool empty() const { return buckets_[0].empty(); }

  // A place inside the first fragment found from `at` on, or else the data's size.
  size_t find(Text data, size_t at) const;

 private:
  bool holds(Text data, size_t at, unsigned open) const;
  size_t skip_with_avx2(Text data, size_t at) const;

  std::array<std::vector<Fragment>, 8> buckets_;
  std::array<uint32_t, 256> by_byte_{};  // open buckets, a byte for each of the places
  uint8_t by_half_[kWidth][2][16] = {};  // the same by a byte's low and high half, which is looser
};

}  // namespace firsthand
