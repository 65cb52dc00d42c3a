#include "sieve.h"

#include <algorithm>

#include "vectors.h"

namespace firsthand {

Sieve::Sieve(std::vector<Fragment> fragments) {
  for (size_t index = 0; index < fragments.size(); ++index) {
    const Fragment& fragment = fragments[index];
    // They come sorted, and neighbours that share a bucket open it less often than strangers.
    size_t bucket = index * buckets_.size() / fragments.size();
    for (size_t place = 0, at = fragment.rarest; place < kWidth; ++place, ++at) {
      for (size_t byte = 0; byte < 256; ++byte) {
        if (at < fragment.bytes.size() && !fragment.bytes[at][byte]) continue;
        by_byte_[byte] |= uint32_t{1} << (8 * place + bucket);
        by_half_[place][0][byte & 15] |= 1 << bucket;
        by_half_[place][1][byte >> 4] |= 1 << bucket;
      }
    }
    buckets_[bucket].push_back(std::move(fragments[index]));
  }
}

bool Sieve::holds(Text data, size_t at, unsigned open) const {
  for (; open; open &= open - 1) {
    for (const auto& [rarest, bytes] : buckets_[__builtin_ctz(open)]) {
      if (at < rarest || at - rarest + bytes.size() > data.size()) continue;
      size_t same = 0;
      while (same < bytes.size() && bytes[same][static_cast<unsigned char>(data[at - rarest + same])]) ++same;
      if (same == bytes.size()) return true;
    }
  }
  return false;
}

#ifdef FIRSTHAND_X86
// Stops at a fragment, or where fewer than 32 places are left.
__attribute__((target("avx2"))) size_t Sieve::skip_with_avx2(Text data, size_t at) const {
  __m256i tables[kWidth][2], half = _mm256_set1_epi8(15);
  for (size_t i = 0; i < 2 * kWidth; ++i) {
    auto table = reinterpret_cast<const __m128i*>(by_half_[i / 2][i % 2]);
    tables[i / 2][i % 2] = _mm256_broadcastsi128_si256(_mm_loadu_si128(table));
  }
  for (; at + 32 + kWidth <= data.size(); at += 32) {
    // Five of the eight halves rule out nearly every block.
    __m256i bytes[kWidth], open = _mm256_set1_epi8(-1);
    for (size_t place = 0; place < kWidth; ++place) {
      bytes[place] = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data.data() + at + place));
      open &= _mm256_shuffle_epi8(tables[place][0], bytes[place] & half);
    }
    open &= _mm256_shuffle_epi8(tables[0][1], _mm256_srli_epi16(bytes[0], 4) & half);
    if (__builtin_expect(_mm256_testz_si256(open, open), 1)) continue;
    for (size_t place = 1; place < kWidth; ++place) {
      open &= _mm256_shuffle_epi8(tables[place][1], _mm256_srli_epi16(bytes[place], 4) & half);
    }
    uint32_t places = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(open, _mm256_setzero_si256()));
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

size_t Sieve::find(Text data, size_t at) const {
#ifdef FIRSTHAND_X86
  if (kAvx2) at = skip_with_avx2(data, at);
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
