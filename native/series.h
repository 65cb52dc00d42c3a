// Puts time series on one grid and finds the order in which they rose. NaN stands for no value.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace firsthand {

// A caller's own buffer.
struct Doubles {
  const double* data;
  size_t size;

  const double* begin() const { return data; }
  const double* end() const { return data + size; }
  double operator[](size_t index) const { return data[index]; }
};

using Series = std::pair<Doubles, Doubles>;  // times, values

// Writes a row as long as the grid for each series.
void align(const std::vector<Series>& series, Doubles grid, double tolerance, double* rows);
std::vector<std::pair<size_t, size_t>> onsets(Doubles rows, size_t width, double rise);

}  // namespace firsthand
