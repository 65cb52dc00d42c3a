#include "logs.h"

#include <algorithm>

namespace firsthand {
namespace {

constexpr size_t kHead = 160, kLongestLevel = 9;

int priority(Text line) {
  size_t at = 1;
  int value = 0;
  for (; at < std::min<size_t>(line.size(), 4) && is_digit(line[at]); ++at) value = value * 10 + line[at] - '0';
  bool framed = line[0] == '<' && at > 1 && at < line.size() && line[at] == '>';
  return framed && value < 192 ? value % 8 : -1;
}

bool ends_with(Text text, Text tail) {
  return text.size() >= tail.size() && text.substr(text.size() - tail.size()) == tail;
}

// "error" in a sentence is no severity: it must be keyed, bracketed, in capitals or set apart.
bool stands_as_level(Text line, size_t start, size_t end) {
  char before = start ? line[start - 1] : ' ', after = end < line.size() ? line[end] : ' ';
  Text lead = line.substr(0, start);
  if (ends_with(lead, "level=") || ends_with(lead, "level=\"")) return true;
  if (one_of(before, "[<:") && one_of(after, "]>")) return true;
  if ((is_blank(before) && after == ':') || (before == '\t' && after == '\t')) return true;
  return one_of(before, " \t[|") && one_of(after, " \t]:|") &&
         std::all_of(line.begin() + start, line.begin() + end, is_upper);
}

}  // namespace

std::optional<Stamp> stamp_of(Text line, const LogSyntax& syntax, const Clock& clock) {
  if (is_blank(line[0])) return {};  // a date inside a stack trace is not the line's time
  return find_stamp(line, syntax.layouts, syntax.zones, clock);
}

int level_of(Text line, const std::optional<Stamp>& stamp, const LogSyntax& syntax) {
  if (is_blank(line[0])) return -1;
  if (int level = priority(line); level >= 0) return level;
  if (stamp && stamp->letter) return static_cast<int>(Text("..FEW.I").find(stamp->letter));
  for (size_t start = 0, end; start < std::min(line.size(), kHead); start = end + 1) {
    for (end = start; end < line.size() && is_alpha(line[end]);) ++end;
    if (end == start || end - start > kLongestLevel || !stands_as_level(line, start, end)) continue;
    std::string word(line.substr(start, end - start));
    std::transform(word.begin(), word.end(), word.begin(), lower);
    if (auto known = syntax.levels.find(word); known != syntax.levels.end()) return known->second;
  }
  return -1;
}

std::vector<Line> read_log(Text data, const LogSyntax& syntax, const Clock& clock,
                           const std::optional<Window>& window,
                           const std::optional<Program>& pattern) {
  std::vector<Line> lines;
  std::optional<Matcher> matcher;
  if (pattern) matcher.emplace(*pattern);
  std::optional<int64_t> time;
  each_line(data, [&](Text text) {
    auto stamp = stamp_of(text, syntax, clock);
    if (stamp) time = stamp->micros;
    if (window && !(time && *time >= window->since && *time <= window->until)) return;
    if (matcher && !matcher->search(text)) return;
    lines.push_back({text, stamp, level_of(text, stamp, syntax)});
  });
  return lines;
}

}  // namespace firsthand
