#include "logs.h"

#include "vectors.h"

namespace firsthand {
namespace {

// Of the bytes from `at` on, which is at least 1. With no branch, the compiler can use vectors.
bool holds_odd_byte(Text data, size_t at) {
  unsigned char odd = 0;
  for (; at < data.size(); ++at) {
    char before = data[at - 1], c = data[at];
    odd |= -(c == 0) | -(c == '\r') | -(c == '\x1b') | (-(before == '\n') & -(c == '{')) |
           (-(before == '\xc2') & -(c == '\xa0'));
  }
  return odd;
}

#ifdef FIRSTHAND_X86
// Most logs have none of the bytes that can be odd, which takes fewer instructions to show.
__attribute__((target("avx2"))) size_t skip_ordinary_with_avx2(Text data) {
  // By the low half: a byte that is looked for stands at its own place.
  __m256i own = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x1b, 0, '\r', 0, 0));
  size_t at = 1;
  for (; at + 256 <= data.size(); at += 256) {
    __m256i found = _mm256_setzero_si256();
    for (size_t step = 0; step < 256; step += 32) {
      __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data.data() + at + step));
      found |= _mm256_cmpeq_epi8(_mm256_shuffle_epi8(own, bytes), bytes) |
               _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('{')) | _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\xa0'));
    }
    if (_mm256_movemask_epi8(found) && holds_odd_byte(data.substr(0, at + 256), at)) break;
  }
  return at;
}
#endif

}  // namespace

bool is_plain(Text data) {
  if (!data.empty() && one_of(data[0], Text("\0\r\x1b{\xef\xfe\xff", 7))) return false;
#ifdef FIRSTHAND_X86
  if (kAvx2) return !holds_odd_byte(data, skip_ordinary_with_avx2(data));
#endif
  return !holds_odd_byte(data, 1);
}

LogFilter::LogFilter(LogSyntax syntax, std::optional<Window> window, std::optional<Pattern> pattern)
    : syntax_(std::move(syntax)), window_(window) {
  if (pattern) matcher_.emplace(std::move(*pattern));
}

// The pattern goes first, so a line that doesn't match is dated only if one below needs its time.
std::vector<Line> LogFilter::feed(Text data) {
  std::vector<Line> lines;
  const char* dated = data.data();
  auto date_up_to = [&](const char* end) {
    auto above = window_ ? syntax_.dater.last_stamp(Text(dated, end - dated)) : std::nullopt;
    if (above) time_ = above->micros;
  };
  auto take = [&](Text text) {
    auto stamp = syntax_.dater.stamp(text);
    if (stamp) time_ = stamp->micros;
    else date_up_to(text.data());
    dated = text.data() + text.size();
    if (window_ && !(time_ && *time_ >= window_->since && *time_ <= window_->until)) return;
    lines.push_back({text, stamp, syntax_.levels.of(text, stamp)});
  };
  if (matcher_) matcher_->each_match(data, take);
  else each_line(data, take);
  date_up_to(data.data() + data.size());
  return lines;
}

}  // namespace firsthand
