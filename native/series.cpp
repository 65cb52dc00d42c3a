#include "series.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

namespace firsthand {
namespace {

// Unlike std::is_sorted, it refuses NaN.
bool in_order(Doubles times) {
  bool ordered = !times.size || !std::isnan(times[0]);
  for (size_t i = 1; i < times.size; ++i) ordered &= times[i - 1] <= times[i];
  return ordered;
}

}  // namespace

void align(const std::vector<Series>& series, Doubles grid, double tolerance, double* rows) {
  if (!in_order(grid)) throw std::invalid_argument("the grid must be in order");
  for (const auto& [times, values] : series) {
    if (times.size != values.size || !in_order(times)) {
      throw std::invalid_argument("a series needs ordered times and one value for each");
    }
    size_t seen = 0;
    for (double at : grid) {
      while (seen < times.size && times[seen] <= at) ++seen;
      *rows++ = seen && at - times[seen - 1] <= tolerance ? values[seen - 1] : NAN;
    }
  }
}

std::vector<std::pair<size_t, size_t>> onsets(Doubles rows, size_t width, double rise) {
  std::vector<std::pair<size_t, size_t>> order;
  for (size_t index = 0; width && index < rows.size / width; ++index) {
    Doubles row{rows.data + index * width, width};
    auto first = std::find_if(row.begin(), row.end(), [](double value) { return !std::isnan(value); });
    std::optional<size_t> onset;
    for (size_t i = width; i-- > 0;) {
      if (std::isnan(row[i])) continue;
      if (!(row[i] >= *first + rise)) break;
      onset = i;
    }
    if (onset) order.emplace_back(*onset, index);
  }
  std::sort(order.begin(), order.end());
  return order;
}

}  // namespace firsthand
