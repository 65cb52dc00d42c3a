// Reads rows by a column plan that Python derives from the table's header.
#pragma once

#include <cstdint>
#include <vector>

#include "text.h"

namespace firsthand {

// Mirrors firsthand.engine.plan.Cell, which documents each kind.
enum class Cell { word, number, integer, bytes, span, rest, clock, parens };

struct Column {
  Cell cell;
  bool keep;
  double scale;
  size_t left, limit;
};

// Two words, which compare and copy far quicker than a std::variant.
struct Value {
  static constexpr size_t kNone = -1, kNumber = -2, kInteger = -3;

  union {
    int64_t integer = 0;
    double number;
    const char* text;
  };
  size_t kind = kNone;  // or the size of the text

  Value() = default;
  explicit Value(int64_t value) : integer(value), kind(kInteger) {}
  explicit Value(double value) : number(value), kind(kNumber) {}
  explicit Value(Text value) : text(value.data()), kind(value.size()) {}

  bool operator==(const Value& other) const {
    if (kind != other.kind) return false;
    if (kind == kNumber) return number == other.number;
    return kind >= kInteger ? integer == other.integer : Text(text, kind) == Text(other.text, kind);
  }
};

struct Table {
  size_t rows = 0;
  std::vector<Value> values;  // the kept cells, row by row
  std::vector<Text> rejected;
};

Table read_table(Text data, const std::vector<Column>& columns);

}  // namespace firsthand
