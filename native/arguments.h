// Python's values as the engine's. Bulk data is borrowed, never copied.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "flatten.h"
#include "series.h"
#include "table.h"

namespace firsthand {

namespace py = pybind11;

// Holds a contiguous buffer, which can't be resized or freed meanwhile.
class Borrowed {
 public:
  explicit Borrowed(py::handle owner) {
    if (PyObject_GetBuffer(owner.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)) throw py::error_already_set();
  }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { PyBuffer_Release(&view_); }

  Text text() const { return {static_cast<const char*>(view_.buf), static_cast<size_t>(view_.len)}; }

  Doubles doubles() const {
    if (Text(view_.format) != "d") throw py::type_error("a series must be a buffer of doubles");
    return {static_cast<const double*>(view_.buf), view_.len / sizeof(double)};
  }

 private:
  Py_buffer view_;
};

// `names` gets those of the columns that are kept. Of columns that share a name, only the last is.
inline std::vector<Column> to_columns(const py::sequence& plan, std::vector<py::str>& names) {
  auto given = plan.cast<std::vector<std::tuple<py::str, int, double, size_t, size_t>>>();
  py::dict last;
  for (size_t i = 0; i < given.size(); ++i) last[std::get<0>(given[i])] = i;
  std::vector<Column> columns;
  for (const auto& [name, cell, scale, left, limit] : given) {
    bool keep = py::len(name) > 0 && last[name].cast<size_t>() == columns.size();
    if (keep) names.push_back(name);
    columns.push_back({static_cast<Cell>(cell), keep, scale, left, limit});
  }
  return columns;
}

inline std::bitset<256> to_set(Text bytes) {
  std::bitset<256> set;
  for (unsigned char byte : bytes) set[byte] = true;
  return set;
}

inline Pattern to_pattern(py::handle given) {
  Pattern pattern;
  py::tuple steps = given.attr("steps");
  if (steps.empty()) throw py::value_error("a pattern has no steps");
  for (py::handle step : steps) {
    auto [op, next, other, bytes] = step.cast<std::tuple<int, size_t, size_t, Text>>();
    if (next >= steps.size() || other >= steps.size()) throw py::value_error("a step leads nowhere");
    pattern.program.push_back({static_cast<Op>(op), next, other, to_set(bytes)});
  }
  for (py::handle item : given.attr("fragments")) {
    Fragment& fragment = pattern.fragments.emplace_back();
    for (py::handle bytes : item) fragment.push_back(to_set(bytes.cast<Text>()));
    if (fragment.empty()) throw py::value_error("a fragment is empty");
  }
  return pattern;
}

using Named = std::vector<std::pair<std::string, int>>;
using Strings = std::vector<std::string>;

// It holds a Python function, so it may be copied or destroyed only with the GIL.
inline Dater to_dater(py::handle syntax, py::handle clock) {
  auto offsets = syntax.attr("zones").cast<Named>();
  auto offset_of = [ask = py::object(syntax.attr("offset_of"))](Text name, int64_t wall) {
    py::gil_scoped_acquire held;
    return ask(name, wall).cast<std::optional<int>>();
  };
  auto [now, year, offset, zone] = clock.cast<std::tuple<int64_t, int, int, std::string>>();
  return Dater(syntax.attr("layouts").cast<Strings>(),
               {{offsets.begin(), offsets.end()}, syntax.attr("areas").cast<Strings>(), offset_of},
               {now, year, offset, zone});
}

inline LogSyntax to_syntax(py::handle syntax, py::handle clock) {
  return {to_dater(syntax, clock), Levels(syntax.attr("levels").cast<Named>())};
}

inline JsonSyntax to_json_syntax(py::handle json) {
  return {json.attr("time").cast<Strings>(), json.attr("level").cast<Strings>(), json.attr("message").cast<Strings>(),
          json.attr("levels").cast<Named>(), json.attr("ignored").cast<decltype(JsonSyntax::ignored)>()};
}

inline Window to_window(py::handle span) {
  auto [since, until] = span.cast<std::pair<int64_t, int64_t>>();
  return {since, until};
}

inline Wanted to_wanted(py::handle wanted) {
  py::object span = wanted.attr("window");
  return {span.is_none() ? std::nullopt : std::optional(to_window(span)), wanted.attr("level").cast<std::optional<int>>()};
}

}  // namespace firsthand
