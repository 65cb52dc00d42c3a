#include "levels.h"

#include <algorithm>
#include <stdexcept>

#include "vectors.h"

namespace firsthand {
namespace {

constexpr size_t kHead = 160;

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
  if (one_of(before, "=\"")) return ends_with(lead, "level=") || ends_with(lead, "level=\"");
  if (one_of(before, "[<:") && one_of(after, "]>")) return true;
  if ((is_blank(before) && after == ':') || (before == '\t' && after == '\t')) return true;
  return one_of(before, " \t[|") && one_of(after, " \t]:|") &&
         std::all_of(line.begin() + start, line.begin() + end, is_upper);
}

// Five bits a letter, in either case.
uint64_t packed(Text word) {
  uint64_t bits = 0;
  for (char letter : word) bits = bits << 5 | (letter & 31);
  return bits;
}

}  // namespace

Levels::Levels(const std::vector<std::pair<std::string, int>>& words) {
  for (const auto& [word, level] : words) {
    if (word.empty() || word.size() > kLongest) throw std::invalid_argument("a level has 1 to 12 letters");
    words_[word.size()].emplace_back(packed(word), level);
  }
}

int Levels::of(Text line, const std::optional<Stamp>& stamp) const {
  if (is_blank(line[0])) return -1;
  if (int level = priority(line); level >= 0) return level;
  if (stamp && stamp->letter) return static_cast<int>(Text("..FEW.I").find(stamp->letter));
  Text head = line.substr(0, kHead);
  for (size_t start, end = 0; (start = next_letter(head, end)) < head.size();) {
    end = next_non_letter(line, start);
    if (end - start > kLongest || words_[end - start].empty()) continue;
    uint64_t word = packed(line.substr(start, end - start));
    for (const auto& [known, level] : words_[end - start]) {
      if (known == word && stands_as_level(line, start, end)) return level;
    }
  }
  return -1;
}

}  // namespace firsthand
