// Puts time series on one grid and finds the order in which they rose.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace firsthand {

using Series = std::pair<std::vector<double>, std::vector<double>>;  // times, values
using Aligned = std::vector<std::vector<std::optional<double>>>;

Aligned align(const std::vector<Series>& series, const std::vector<double>& grid, double tolerance);
std::vector<std::pair<size_t, size_t>> onsets(const Aligned& rows, double rise);

}  // namespace firsthand
