// Reads a table's numeric cell, as firsthand.engine.plan.Cell describes it.
#pragma once

#include <cmath>
#include <cstring>

#include "table.h"

namespace firsthand {

constexpr size_t kMaxDigits = 18;  // fits an int64
constexpr double kMaxBytes = 9e18;

struct Digits {
  uint64_t mantissa = 0;
  size_t decimals = 0;
  double divisor = 1;
};

// Digits with at most one inner point, in the last eight bytes of `text`, all at once. A loop
// would mispredict its end in nearly every cell.
inline bool read_short(Text text, size_t start, Digits& out) {
  constexpr uint64_t kEach = 0x0101010101010101;
  static constexpr double kPowers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
  size_t size = text.size() - start;
  if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || size > 8 || text.size() < 8) return false;
  uint64_t bytes;
  std::memcpy(&bytes, text.data() + text.size() - 8, 8);
  bytes = (bytes ^ kEach * '0') & ~uint64_t{0} << 8 * (8 - size);
  if (uint64_t others = ((bytes + kEach * 0x76) | bytes) & kEach * 0x80) {
    size_t point = __builtin_ctzll(others) / 8, decimals = 7 - point;
    if (others & (others - 1) || !decimals || decimals + 1 == size || text[text.size() - 1 - decimals] != '.') return false;
    bytes = (bytes & ~uint64_t{0} << 8 * (point + 1)) | (bytes & ((uint64_t{1} << 8 * point) - 1)) << 8;
    out.decimals = decimals;
    out.divisor = kPowers[decimals];
  }
  bytes = (bytes * 10 + (bytes >> 8)) & 0x00FF00FF00FF00FF;
  bytes = (bytes * 100 + (bytes >> 16)) & 0x0000FFFF0000FFFF;
  out.mantissa = (bytes * 10000 + (bytes >> 32)) & 0xFFFFFFFF;
  return true;
}

// Any number of digits. What follows them is left in `word`.
inline bool read_long(Text& word, Digits& out) {
  size_t at = 0;
  for (; at < word.size() && is_digit(word[at]); ++at) out.mantissa = out.mantissa * 10 + (word[at] - '0');
  size_t whole = at;
  if (at + 1 < word.size() && one_of(word[at], ".,") && is_digit(word[at + 1])) {
    for (++at; at < word.size() && is_digit(word[at]); ++at, ++out.decimals) {
      if (whole + out.decimals >= kMaxDigits) continue;  // beyond a double's precision anyway
      out.mantissa = out.mantissa * 10 + (word[at] - '0');
      out.divisor *= 10;
    }
  }
  word.remove_prefix(at);
  return whole && whole <= kMaxDigits;
}

// The multiplier that a suffix stands for, or 0 if the column can't have it.
inline double multiplier(Text suffix, double scale) {
  if (suffix.empty()) return scale == 0 ? 1 : scale;
  if (scale == 0) return suffix == "%" ? 1 : 0;
  if (suffix == "B") return 1;
  size_t power = Text("kmgtpe").find(lower(suffix[0]));
  Text tail = suffix.substr(1);
  if (power == Text::npos || !(tail.empty() || tail == "i" || tail == "B" || tail == "iB")) return 0;
  return std::ldexp(1.0, 10 * static_cast<int>(power + 1));
}

// The cell is `text` from `start` on. `out` is left alone for one that stands for no value.
inline bool read_number(Text text, size_t start, const Column& column, Value& out) {
  Digits digits;
  Text suffix;
  bool negative = false;
  if (!read_short(text, start, digits)) {
    suffix = text.substr(start);
    if (suffix.size() == 1 && one_of(suffix[0], "-?")) return true;
    negative = suffix[0] == '-';
    suffix.remove_prefix(negative);
    if (!read_long(suffix, digits)) return false;
  }
  // 11,832 could be a thousands group.
  if (digits.decimals == 3 && suffix.empty()) return false;
  auto mantissa = static_cast<int64_t>(digits.mantissa);
  if (column.cell == Cell::integer) {
    if (!negative) out = Value(mantissa);
    return !digits.decimals && suffix.empty();
  }
  double factor = multiplier(suffix, column.scale);
  if (factor == 0) return false;
  if (negative || (!column.keep && column.cell == Cell::number)) return true;
  double value = static_cast<double>(mantissa);
  value = (digits.decimals ? value / digits.divisor : value) * factor;
  if (column.cell == Cell::bytes && value >= kMaxBytes) return false;
  out = column.cell == Cell::number ? Value(value) : Value(static_cast<int64_t>(value + 0.5));
  return true;
}

}  // namespace firsthand
