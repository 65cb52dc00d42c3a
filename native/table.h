// Reads rows by a column plan that Python derives from the table's header.
#pragma once

#include <cstdint>
#include <variant>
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

using Value = std::variant<std::monostate, Text, double, int64_t>;

struct Table {
  size_t rows = 0;
  std::vector<Value> values;  // the kept cells, row by row
  std::vector<Text> rejected;
};

Table read_table(Text data, const std::vector<Column>& columns);

}  // namespace firsthand
