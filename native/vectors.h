// Byte searches, 16 at a time where there is SSE2. Their plain loops are the portable fallback.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "text.h"

#ifdef __x86_64__
#define FIRSTHAND_X86
#include <immintrin.h>
#endif

namespace firsthand {

#ifdef FIRSTHAND_X86

// FIRSTHAND_ENGINE=portable runs what other processors run, so that it can be tested here.
inline bool portable() {
  const char* chosen = std::getenv("FIRSTHAND_ENGINE");
  return chosen && Text(chosen) == "portable";
}

inline const bool kSse2 = !portable();
inline const bool kAvx2 = kSse2 && (__builtin_cpu_init(), __builtin_cpu_supports("avx2"));

inline __m128i equal(__m128i bytes, char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); }

inline __m128i between(__m128i bytes, char low, char high) {
  return _mm_and_si128(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(static_cast<char>(low - 1))),
                       _mm_cmplt_epi8(bytes, _mm_set1_epi8(static_cast<char>(high + 1))));
}

#endif

struct Digit {
  static bool is(char c) { return is_digit(c); }
#ifdef FIRSTHAND_X86
  static __m128i are(__m128i bytes) { return between(bytes, '0', '9'); }
#endif
};

struct Blank {
  static bool is(char c) { return is_blank(c); }
#ifdef FIRSTHAND_X86
  static __m128i are(__m128i bytes) { return _mm_or_si128(equal(bytes, ' '), equal(bytes, '\t')); }
#endif
};

struct Letter {
  static bool is(char c) { return is_alpha(c); }
#ifdef FIRSTHAND_X86
  static __m128i are(__m128i bytes) { return between(_mm_or_si128(bytes, _mm_set1_epi8(32)), 'a', 'z'); }
#endif
};

// A bit for each of the 64 bytes at `from` that is of the kind. Those past the text's end are not.
template <typename Kind>
inline uint64_t marks(Text text, size_t from) {
  size_t end = std::min(from + 64, text.size());
  uint64_t found = 0;
#ifdef FIRSTHAND_X86
  if (kSse2 && end >= 16) {
    // Always four loads, with no branch. Near the end they overlap, so as to stay in the text.
    size_t first = std::min(from, end - 16);
    for (size_t step = 0; step < 64; step += 16) {
      size_t at = std::min(first + step, end - 16);
      __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + at));
      found |= static_cast<uint64_t>(_mm_movemask_epi8(Kind::are(bytes))) << (at - first);
    }
    return found >> (from - first);
  }
#endif
  for (size_t at = from; at < end; ++at) found |= uint64_t{Kind::is(text[at])} << (at - from);
  return found;
}

// Where a line's words start and end. It finds the blanks of 64 bytes at once.
class Words {
 public:
  explicit Words(Text line) : line_(line) { look(0); }

  size_t start_from(size_t at) { return find(at, ~uint64_t{0}); }
  size_t end_from(size_t at) { return find(at, 0); }

 private:
  size_t find(size_t at, uint64_t flip) {
    for (; at < line_.size(); at = from_ + 64) {
      if (at - from_ >= 64) look(at);
      if (uint64_t found = (blanks_ ^ flip) >> (at - from_)) return at + __builtin_ctzll(found);
    }
    return line_.size();
  }

  void look(size_t from) {
    size_t count = line_.size() - from;
    from_ = from;
    blanks_ = marks<Blank>(line_, from) | (count < 64 ? ~uint64_t{0} << count : 0);
  }

  Text line_;
  size_t from_;
  uint64_t blanks_;  // the bytes past the line's end count as blank
};

}  // namespace firsthand
