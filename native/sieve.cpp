#include "sieve.h"

#include <algorithm>

namespace firsthand {

Sieve::Sieve(std::vector<Fragment> fragments) {
  // They come sorted, and neighbours that share a bucket open it less often than strangers.
  for (size_t index = 0; index < fragments.size(); ++index) {
    buckets_[index * buckets_.size() / fragments.size()].members.push_back({std::move(fragments[index])});
  }
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    if (!buckets_[bucket].members.empty()) tabulate(bucket);
  }
}

void Sieve::tabulate(size_t bucket) {
  for (size_t place = 0; place < kWidth; ++place) {
    std::bitset<256> fitting;
    for (const auto& [bytes, part] : buckets_[bucket].members) {
      fitting |= part + place < bytes.size() ? bytes[part + place] : ~fitting;
    }
    for (size_t half = 0; half < 32; ++half) by_half_[place][half / 16][half % 16] &= ~(1 << bucket);
    for (size_t byte = 0; byte < 256; ++byte) {
      uint32_t bit = uint32_t{fitting[byte]} << bucket;
      by_byte_[byte] = (by_byte_[byte] & ~(uint32_t{1} << bucket << 8 * place)) | bit << 8 * place;
      by_half_[place][0][byte & 15] |= bit;
      by_half_[place][1][byte >> 4] |= bit;
    }
  }
  ascii_ = std::all_of(by_byte_.begin() + 128, by_byte_.end(), [](uint32_t open) { return !open; });
}

// Which part of a fragment is rare depends on the log. A rare one is kept the longest.
void Sieve::move_on_from_common_parts() {
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    if (buckets_[bucket].misses < kMostMisses) continue;
    buckets_[bucket].misses = 0;
    for (auto& [bytes, part] : buckets_[bucket].members) part = part + kWidth < bytes.size() ? part + 1 : 0;
    tabulate(bucket);
  }
}

bool Sieve::holds(Text data, size_t at, unsigned open) {
  for (; open; open &= open - 1) {
    Bucket& bucket = buckets_[__builtin_ctz(open)];
    for (const auto& [bytes, part] : bucket.members) {
      if (at < part || at - part + bytes.size() > data.size()) continue;
      size_t same = 0;
      while (same < bytes.size() && bytes[same][static_cast<unsigned char>(data[at - part + same])]) ++same;
      if (same == bytes.size()) return true;
    }
    ++bucket.misses;
  }
  return false;
}

#ifdef FIRSTHAND_X86
// Stops at a fragment, or where fewer than 32 places are left. It looks at each byte's low half,
// and at the high half of two, which rules out nearly as much as all four would.
template <bool kAscii>
__attribute__((target("avx2"))) size_t Sieve::skip_with_avx2(Text data, size_t at) {
  __m256i tables[kWidth][2], half = _mm256_set1_epi8(15);
  for (size_t i = 0; i < 2 * kWidth; ++i) {
    auto table = reinterpret_cast<const __m128i*>(by_half_[i / 2][i % 2]);
    tables[i / 2][i % 2] = _mm256_broadcastsi128_si256(_mm_loadu_si128(table));
  }
  for (; at + 32 + kWidth <= data.size(); at += 32) {
    __m256i open = _mm256_set1_epi8(-1);
    for (size_t place = 0; place < kWidth; ++place) {
      __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data.data() + at + place));
      // A shuffle gives zero for a byte over 127, which is right if no fragment has one.
      open &= _mm256_shuffle_epi8(tables[place][0], kAscii ? bytes : bytes & half);
      if (place % 2 == 0) open &= _mm256_shuffle_epi8(tables[place][1], _mm256_srli_epi16(bytes, 4) & half);
    }
    uint32_t places = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(open, _mm256_setzero_si256()));
    if (__builtin_expect(!places, 1)) continue;
    uint8_t each[32];
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(each), open);
    for (; places; places &= places - 1) {
      size_t place = __builtin_ctz(places);
      if (holds(data, at + place, each[place])) return at + place;
    }
  }
  return at;
}
#endif

size_t Sieve::find(Text data, size_t at) {
  move_on_from_common_parts();
#ifdef FIRSTHAND_X86
  if (kAvx2) at = ascii_ ? skip_with_avx2<true>(data, at) : skip_with_avx2<false>(data, at);
#endif
  // Byte n of `open` holds the buckets whose first n + 1 places fit the bytes up to `end`.
  uint32_t open = 0;
  for (size_t end = at; end < data.size(); ++end) {
    open = (open << 8 | 0xFF) & by_byte_[static_cast<unsigned char>(data[end])];
    if (open >> 24 && holds(data, end + 1 - kWidth, open >> 24)) return end + 1 - kWidth;
  }
  // A short fragment may end the data.
  for (at = std::max(at + kWidth, data.size() + 1) - kWidth; at < data.size(); ++at) {
    if (holds(data, at, 0xFF)) return at;
  }
  return data.size();
}

}  // namespace firsthand
