#include "levels.h"

#include <algorithm>
#include <stdexcept>

#include "vectors.h"

namespace firsthand {
namespace {

constexpr size_t kHead = 160;
constexpr size_t kStride = kHead / 4;  // so that a level which starts in one ends within 64 bytes

// Redis writes "PID:ROLE TIME MARK".
int redis_level(Text line, const Stamp& stamp) {
  bool is_redis = stamp.start > 3 && line[stamp.start - 3] == ':' && one_of(line[stamp.start - 2], "MSCX");
  if (!is_redis || stamp.end + 2 >= line.size() || line[stamp.end] != ' ' || line[stamp.end + 2] != ' ') return -1;
  char mark = line[stamp.end + 1];
  return mark == '#' ? 4 : mark == '*' ? 5 : mark == '-' ? 6 : mark == '.' ? 7 : -1;
}

// "error" in a sentence is no severity: it must be keyed, bracketed, in capitals or set apart.
bool stands_as_level(Text line, size_t start, size_t end) {
  char before = start ? line[start - 1] : ' ', after = end < line.size() ? line[end] : ' ';
  Text lead = line.substr(0, start);
  if (one_of(before, "=\"")) {
    return ends_with(lead, "level=") || ends_with(lead, "level=\"") || ends_with(lead, "level\":\"");
  }
  if (one_of(before, "[<:") && one_of(after, "]>")) return true;
  if ((is_blank(before) && after == ':') || (before == '\t' && after == '\t')) return true;
  return one_of(before, " \t[|.:") && one_of(after, " \t]:|") &&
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
    if (word.size() < 2 || word.size() > kLongest) throw std::invalid_argument("a level has 2 to 12 letters");
    words_[word.size()].emplace_back(packed(word), level);
  }
}

int Levels::of(Text line, const std::optional<Stamp>& stamp) const {
  if (is_blank(line[0])) return -1;
  if (Priority given = priority(line); given.size) return given.level;
  if (int level = stamp ? redis_level(line, *stamp) : -1; level >= 0) return level;
  if (stamp && stamp->letter) return static_cast<int>(Text("..FEW.I").find(stamp->letter));
  uint64_t carried = 0;  // whether the last stride ended in a letter
  for (size_t from = 0; from < std::min(line.size(), kHead); from += kStride) {
    uint64_t letters = marks<Letter>(line, from);
    uint64_t starts = letters & letters >> 1 & ~(letters << 1 | carried);  // of two letters or more
    carried = letters >> (kStride - 1) & 1;
    for (starts &= (uint64_t{1} << kStride) - 1; starts; starts &= starts - 1) {
      size_t offset = __builtin_ctzll(starts), start = from + offset;
      size_t size = __builtin_ctzll(~(letters >> offset) | uint64_t{2} << kLongest);
      if (size > kLongest || words_[size].empty()) continue;
      uint64_t word = packed(line.substr(start, size));
      for (const auto& [known, level] : words_[size]) {
        if (known == word && stands_as_level(line, start, start + size)) return level;
      }
    }
  }
  return -1;
}

}  // namespace firsthand
