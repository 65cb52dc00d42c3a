#include "logs.h"

#include "vectors.h"

namespace firsthand {
namespace {

// With no branch in the loop, the compiler turns it into vector instructions.
__attribute__((always_inline)) inline bool holds_odd_byte(Text data) {
  unsigned char odd = 0;
  for (size_t i = 1; i < data.size(); ++i) {
    char before = data[i - 1], c = data[i];
    odd |= -(c == 0) | -(c == '\r') | -(c == '\x1b') | (-(before == '\n') & -(c == '{')) |
           (-(before == '\xc2') & -(c == '\xa0'));
  }
  return odd;
}

#ifdef FIRSTHAND_X86
__attribute__((target("avx2"))) bool holds_odd_byte_with_avx2(Text data) { return holds_odd_byte(data); }
#endif

}  // namespace

bool is_plain(Text data) {
  if (!data.empty() && one_of(data[0], Text("\0\r\x1b{\xef\xfe\xff", 7))) return false;
#ifdef FIRSTHAND_X86
  if (kAvx2) return !holds_odd_byte_with_avx2(data);
#endif
  return !holds_odd_byte(data);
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
