#include "series.h"

#include <algorithm>
#include <stdexcept>

namespace firsthand {

Aligned align(const std::vector<Series>& series, const std::vector<double>& grid, double tolerance) {
  if (!std::is_sorted(grid.begin(), grid.end())) throw std::invalid_argument("the grid must be in order");
  Aligned rows;
  rows.reserve(series.size());
  for (const auto& [times, values] : series) {
    if (times.size() != values.size() || !std::is_sorted(times.begin(), times.end())) {
      throw std::invalid_argument("a series needs ordered times and one value for each");
    }
    auto& row = rows.emplace_back(grid.size());
    size_t seen = 0;
    for (size_t i = 0; i < grid.size(); ++i) {
      while (seen < times.size() && times[seen] <= grid[i]) ++seen;
      if (seen && grid[i] - times[seen - 1] <= tolerance) row[i] = values[seen - 1];
    }
  }
  return rows;
}

std::vector<std::pair<size_t, size_t>> onsets(const Aligned& rows, double rise) {
  std::vector<std::pair<size_t, size_t>> order;
  for (size_t index = 0; index < rows.size(); ++index) {
    const auto& row = rows[index];
    auto first = std::find_if(row.begin(), row.end(), [](auto& value) { return value.has_value(); });
    if (first == row.end()) continue;
    std::optional<size_t> onset;
    for (size_t i = row.size(); i-- > 0;) {
      if (!row[i]) continue;
      if (!(*row[i] >= **first + rise)) break;
      onset = i;
    }
    if (onset) order.emplace_back(*onset, index);
  }
  std::sort(order.begin(), order.end());
  return order;
}

}  // namespace firsthand
