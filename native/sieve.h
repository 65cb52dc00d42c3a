// Skips to where a match may be, so that the DFA sees few lines.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <vector>

#include "vectors.h"

namespace firsthand {

// The bytes accepted at each place, as in firsthand.engine.fragments. It is never empty.
using Fragment = std::vector<std::bitset<256>>;

// The fragments share eight buckets, one a bit. A bucket is open at a place in the text if the next
// four bytes fit a part of one of its fragments, and only then are those compared in full.
class Sieve {
 public:
  explicit Sieve(std::vector<Fragment> fragments);
  bool empty() const { return buckets_[0].members.empty(); }

  // A place inside the first fragment found from `at` on, or else the data's size.
  size_t find(Text data, size_t at);

 private:
  static constexpr size_t kWidth = 4, kMostMisses = 256;

  struct Member {
    Fragment bytes;
    size_t part = 0;  // where the four bytes begin
  };
  struct Bucket {
    std::vector<Member> members;
    size_t misses = 0;
  };

  void tabulate(size_t bucket);
  void move_on_from_common_parts();
  bool holds(Text data, size_t at, unsigned open);
#ifdef FIRSTHAND_X86
  template <bool kAscii>
  __attribute__((target("avx2"))) size_t skip_with_avx2(Text data, size_t at);
#endif

  std::array<Bucket, 8> buckets_;
  std::array<uint32_t, 256> by_byte_{};  // open buckets, a byte for each of the four places
  uint8_t by_half_[kWidth][2][16] = {};  // the same by a byte's low and high half, which is looser
  bool ascii_ = true;
};

}  // namespace firsthand
