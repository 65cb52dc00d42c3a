#include "table.h"

#include <algorithm>
#include <cmath>

#include "vectors.h"

namespace firsthand {
namespace {

constexpr size_t kMaxDigits = 18;  // fits an int64
constexpr double kMaxBytes = 9e18;

size_t read_digits(Text word, size_t at, uint64_t& value) {
  for (; at < word.size() && is_digit(word[at]); ++at) value = value * 10 + (word[at] - '0');
  return at;
}

// The multiplier that a suffix stands for, or 0 if the column can't have it.
double multiplier(Text suffix, double scale) {
  if (suffix.empty()) return scale == 0 ? 1 : scale;
  if (scale == 0) return suffix == "%" ? 1 : 0;
  if (suffix == "B") return 1;
  size_t power = Text("kmgtpe").find(lower(suffix[0]));
  Text tail = suffix.substr(1);
  if (power == Text::npos || !(tail.empty() || tail == "i" || tail == "B" || tail == "iB")) return 0;
  return std::ldexp(1.0, 10 * static_cast<int>(power + 1));
}

bool read_number(Text word, const Column& column, Value& out) {
  if (word.size() == 1 && one_of(word[0], "-?")) return true;
  size_t first = word[0] == '-';
  uint64_t mantissa = 0;
  size_t at = read_digits(word, first, mantissa), whole = at - first, decimals = 0;
  double divisor = 1;
  if (whole == 0 || whole > kMaxDigits) return false;
  if (at + 1 < word.size() && one_of(word[at], ".,") && is_digit(word[at + 1])) {
    for (++at; at < word.size() && is_digit(word[at]); ++at, ++decimals) {
      if (whole + decimals >= kMaxDigits) continue;  // beyond a double's precision anyway
      mantissa = mantissa * 10 + (word[at] - '0');
      divisor *= 10;
    }
  }
  Text suffix = word.substr(at);
  // 11,832 could be a thousands group.
  if (decimals == 3 && suffix.empty()) return false;
  if (column.cell == Cell::integer) {
    if (decimals || !suffix.empty()) return false;
    if (!first) out = Value(static_cast<int64_t>(mantissa));
    return true;
  }
  double factor = multiplier(suffix, column.scale);
  if (factor == 0) return false;
  if (first) return true;
  double value = static_cast<double>(mantissa) / divisor * factor;
  if (column.cell == Cell::number) {
    out = Value(value);
    return true;
  }
  if (value >= kMaxBytes) return false;
  out = Value(static_cast<int64_t>(value + 0.5));
  return true;
}

size_t characters(Text text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

size_t span_end(Text line, size_t start, size_t end, const Column& column) {
  size_t position = characters(line.substr(0, start));
  size_t limit = column.limit + (position > column.left ? position - column.left : 0);
  position += characters(line.substr(start, end - start));
  for (size_t next; (next = skip_blanks(line, end)) < line.size();) {
    size_t further = word_end(line, next);
    position += characters(line.substr(end, further - end));
    if (position > limit) break;
    end = further;
  }
  return end;
}

bool read_row(Text line, const std::vector<Column>& columns, Value* values) {
  while (is_blank(line.back())) line.remove_suffix(1);
  Words words(line);
  size_t end = 0;
  for (const Column& column : columns) {
    size_t start = words.start_from(end);
    if (start == line.size()) return false;
    end = words.end_from(start);
    Value value;
    switch (column.cell) {
      case Cell::number:
      case Cell::integer:
      case Cell::bytes:
        if (!read_number(line.substr(start, end - start), column, value)) return false;
        if (column.keep) *values++ = value;
        continue;
      case Cell::word:
        break;
      case Cell::span:
        end = span_end(line, start, end, column);
        break;
      case Cell::rest:
        end = line.size();
        break;
      case Cell::clock: {
        if (!is_digit(line[start])) return false;
        size_t next = skip_blanks(line, end), further = word_end(line, next);
        Text half = line.substr(next, further - next);
        if (half == "AM" || half == "PM" || half == "am" || half == "pm") end = further;
        break;
      }
      case Cell::parens: {
        size_t close = line.rfind(')');
        if (line[start] != '(' || close == Text::npos || close < start) return false;
        if (column.keep) *values++ = Value(line.substr(start + 1, close - start - 1));
        end = close + 1;
        continue;
      }
    }
    if (column.keep) *values++ = Value(line.substr(start, end - start));
  }
  return end == line.size();
}

}  // namespace

Table read_table(Text data, const std::vector<Column>& columns) {
  Table table;
  size_t kept = std::count_if(columns.begin(), columns.end(), [](const Column& column) { return column.keep; });
  // Tools pad their cells, so this is room for most tables. What stays unused is never touched.
  table.values.reserve(data.size() / 6);
  std::vector<Value> row(kept);
  each_line(data, [&](Text line) {
    if (!read_row(line, columns, row.data())) return table.rejected.push_back(line);
    table.values.insert(table.values.end(), row.begin(), row.end());
    ++table.rows;
  });
  return table;
}

}  // namespace firsthand
