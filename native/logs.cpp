#include "logs.h"

#include "vectors.h"

namespace firsthand {
namespace {

constexpr int kPlainInTrace = 8;  // lines in a row, such as those of an exception's message
constexpr int kLinesToFirstHead = 64;

// The first byte counts only as what precedes the second.
unsigned scan(Text data) {
  unsigned char control = 0, json = 0, all = 0;
  for (size_t at = 1; at < data.size(); ++at) {
    char c = data[at];
    control |= -(c == 0) | -(c == '\r') | -(c == '\x1b');
    json |= -(data[at - 1] == '\n') & -(c == '{');
    all |= c;
  }
  return (control ? kControl : 0) | (json ? kJson : 0) | (all & 128 ? kNotAscii : 0);
}

#ifdef FIRSTHAND_X86
__attribute__((target("avx2"))) unsigned scan_with_avx2(Text data) {
  // Each control byte stands at the place of its low half, so one shuffle finds all three.
  const __m256i controls = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 27, 0, 13, 0, 0));
  __m256i control = _mm256_setzero_si256(), json = control, all = control;
  size_t at = 0;
#pragma GCC unroll 4
  for (; at + 33 <= data.size(); at += 32) {
    __m256i before = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data.data() + at));
    __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data.data() + at + 1));
    control |= _mm256_cmpeq_epi8(_mm256_shuffle_epi8(controls, bytes), bytes);
    json |= _mm256_cmpeq_epi8(before, _mm256_set1_epi8('\n')) & _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('{'));
    all |= bytes;
  }
  return (_mm256_movemask_epi8(control) ? kControl : 0) | (_mm256_movemask_epi8(json) ? kJson : 0) |
         (_mm256_movemask_epi8(all) ? kNotAscii : 0) | scan(data.substr(at));
}
#endif

const char* end_of(Text text) { return text.data() + text.size(); }

}  // namespace

unsigned oddities(Text data) {
  if (data.empty()) return 0;
  const char first[] = {'\n', data[0]};
#ifdef FIRSTHAND_X86
  if (kAvx2) return scan({first, 2}) | scan_with_avx2(data);
#endif
  return scan({first, 2}) | scan(data);
}

LogFilter::LogFilter(LogSyntax syntax, Pattern trace, Wanted wanted, std::optional<Pattern> pattern)
    : syntax_(std::move(syntax)), trace_(std::move(trace)), wanted_(wanted) {
  if (pattern) matcher_.emplace(std::move(*pattern));
}

LogFilter::Line LogFilter::classify(Text text) {
  if (is_blank(text[0])) return {text, Kind::indented, {}};
  if (trace_.search(text)) return {text, Kind::trace, {}};
  auto stamp = syntax_.dater.stamp(text);
  return {text, stamp ? Kind::dated : Kind::plain, stamp};
}

// The first line from `at` on that is not blank.
LogFilter::Line LogFilter::line_from(Text data, const char* at) {
  for (size_t start = at - data.data(); start < data.size();) {
    Text text = data.substr(start, data.find('\n', start) - start);
    if (!is_empty(text)) return classify(text);
    start += text.size() + 1;
  }
  return {data.substr(data.size()), Kind::end, {}};
}

// The record that begins with `line`, which becomes the line after it. Engine.LogFilter has the rules.
Record LogFilter::read_record(Text data, Line& line) {
  Record record{line.text, line.stamp, syntax_.levels.of(line.text, line.stamp)};
  bool in_trace = line.kind == Kind::trace, is_open = in_trace || record.stamp || record.level >= 0;
  bool awaits_level = record.stamp && record.level < 0 && line.text[record.stamp->end - 1] == 'M';
  int plain = 0;
  for (line = line_from(data, end_of(line.text)); is_open; awaits_level = false) {
    if (line.kind == Kind::end || line.kind == Kind::dated) break;
    Line next = line_from(data, end_of(line.text));
    if (line.kind == Kind::plain) {
      int level = syntax_.levels.of(line.text, {});
      bool has_frames = next.kind == Kind::indented && (record.stamp || (in_trace && level < 0));
      bool runs_on = in_trace && record.stamp && level < 0 && plain < kPlainInTrace;
      if (awaits_level && level >= 0) record.level = level;
      else if (!has_frames && !runs_on) break;
    }
    plain = line.kind == Kind::plain ? plain + 1 : 0;
    in_trace |= line.kind == Kind::trace;
    record.text = Text(record.text.data(), end_of(line.text) - record.text.data());
    line = next;
  }
  return record;
}

// The start of the last line that begins a record whatever is above it, or else of the data.
const char* LogFilter::head_above(Text data) {
  const char* plain[kPlainInTrace + 2];  // a run of them, upwards
  size_t count = 0;
  for (size_t end = data.size(); end;) {
    Text text = line_around(data, end - 1);
    end = text.data() - data.data();
    if (is_empty(text)) continue;
    Kind kind = classify(text).kind;
    if (kind == Kind::dated) return text.data();
    if (kind == Kind::plain) plain[count++] = text.data();
    else count = 0;
    if (count == std::size(plain)) return plain[1];
  }
  return data.data();
}

// The pattern goes first, so only the lines around a match are dated.
void LogFilter::filter(Text data, std::vector<Record>& records) {
  const char* dated = data.data();
  auto date_up_to = [&](const char* end) {
    auto above = wanted_.window ? syntax_.dater.last_stamp(Text(dated, end - dated)) : std::nullopt;
    if (above) time_ = above->micros;
    dated = end;
  };
  for (Line line = line_from(data, data.data()); line.kind != Kind::end;) {
    Text match = line.text;
    if (matcher_) {
      match = matcher_->first_match(data.substr(line.text.data() - data.data()));
      if (match.empty()) break;
      line = line_from(data, head_above(Text(line.text.data(), end_of(match) - line.text.data())));
    }
    Record record = read_record(data, line);
    while (end_of(record.text) < end_of(match)) record = read_record(data, line);
    if (!record.stamp) date_up_to(record.text.data());
    if (wanted_.has_time(record.stamp ? record.stamp->micros : time_) && wanted_.has_level(record.level)) {
      records.push_back(record);
    }
  }
  date_up_to(end_of(data));
}

std::vector<Record> LogFilter::feed(Text data, bool last) {
  std::vector<Record> records;
  size_t end = last ? data.size() : head_above(data) - data.data(), start = 0;
  if (!end && !last && held_.size() + data.size() <= kLongestRecord) return held_ += data, records;
  if (!held_.empty()) {
    // The held record goes on up to the first dated line, and only that much is copied.
    Line line = line_from(data, data.data());
    for (int count = 0; count < kLinesToFirstHead && line.kind != Kind::dated; ++count) {
      line = line_from(data, end_of(line.text));
    }
    start = line.kind == Kind::dated ? line.text.data() - data.data() : end;
    joined_ = std::exchange(held_, {}).append(data.substr(0, start));
    filter(joined_, records);
  }
  filter(data.substr(start, end - start), records);
  held_ = data.substr(end);
  return records;
}

}  // namespace firsthand
