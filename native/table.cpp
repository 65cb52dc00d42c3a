#include "table.h"

#include <algorithm>

#include "numbers.h"
#include "vectors.h"

namespace firsthand {
namespace {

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
  Value dropped;
  size_t end = 0;
  for (const Column& column : columns) {
    size_t start = words.start_from(end);
    if (start == line.size()) return false;
    end = words.end_from(start);
    switch (column.cell) {
      case Cell::number:
      case Cell::integer:
      case Cell::bytes:
        if (!read_number(line.substr(0, end), start, column, column.keep ? *values++ : dropped)) return false;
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
  each_line(data, [&](Text line) {
    table.values.resize((table.rows + 1) * kept);
    if (read_row(line, columns, table.values.data() + table.rows * kept)) {
      ++table.rows;
    } else {
      table.values.resize(table.rows * kept);
      table.rejected.push_back(line);
    }
  });
  return table;
}

}  // namespace firsthand
