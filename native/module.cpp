// The Python boundary. Each function converts its arguments, works with the GIL released, and
// converts the result. firsthand.engine.plan.Engine documents them.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "series.h"
#include "table.h"
#include "templates.h"

namespace py = pybind11;
using namespace firsthand;

namespace {

template <typename Work>
auto without_gil(Work work) {
  py::gil_scoped_release released;
  return work();
}

py::str decode(Text text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (!decoded) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

py::bytes copy(Text text) { return {text.data(), text.size()}; }

struct ToPython {
  py::object operator()(std::monostate) const { return py::none(); }
  py::object operator()(Text text) const { return decode(text); }
  py::object operator()(double value) const { return py::float_(value); }
  py::object operator()(int64_t value) const { return py::int_(value); }
};

Program to_program(const py::handle& pattern) {
  using Raw = std::vector<std::tuple<int, size_t, size_t, std::string>>;
  Raw raw = pattern.attr("steps").cast<Raw>();
  if (raw.empty()) throw py::value_error("a pattern has no steps");
  Program program;
  for (const auto& [op, next, other, bytes] : raw) {
    if (next >= raw.size() || other >= raw.size()) throw py::value_error("a step leads nowhere");
    program.push_back({static_cast<Op>(op), next, other, {}});
    for (unsigned char byte : bytes) program.back().bytes.set(byte);
  }
  return program;
}

LogSyntax to_syntax(const py::handle& syntax) {
  LogSyntax result{syntax.attr("layouts").cast<std::vector<std::string>>(), {}, {}};
  for (auto& [name, offset] : syntax.attr("zones").cast<std::vector<std::pair<std::string, int>>>()) {
    result.zones.emplace(name, offset);
  }
  for (auto& [word, level] : syntax.attr("levels").cast<std::vector<std::pair<std::string, int>>>()) {
    result.levels.emplace(word, level);
  }
  return result;
}

Clock to_clock(const py::handle& clock) {
  return {clock.attr("now").cast<int64_t>(), clock.attr("year").cast<int>(), clock.attr("offset").cast<int>()};
}

using Span = std::pair<int64_t, int64_t>;

py::tuple py_read_table(const py::bytes& data, const py::sequence& plan, const py::dict& blank) {
  std::vector<Column> columns;
  std::vector<py::str> names;
  for (py::handle column : plan) {
    py::str name = column.attr("name");
    bool keep = py::len(name) > 0;
    if (keep) names.push_back(name);
    columns.push_back({static_cast<Cell>(column.attr("cell").cast<int>()), keep,
                       column.attr("scale").cast<double>(), column.attr("left").cast<size_t>(),
                       column.attr("limit").cast<size_t>()});
  }
  Text text(data);
  Table table = without_gil([&] { return read_table(text, columns); });
  py::list rows(table.rows), rejected;
  auto value = table.values.begin();
  for (size_t i = 0; i < table.rows; ++i) {
    auto row = py::reinterpret_steal<py::dict>(PyDict_Copy(blank.ptr()));
    if (!row) throw py::error_already_set();
    for (const py::str& name : names) row[name] = std::visit(ToPython{}, *value++);
    rows[i] = row;
  }
  for (Text line : table.rejected) rejected.append(copy(line));
  return py::make_tuple(rows, rejected);
}

std::vector<std::pair<size_t, size_t>> py_find_lines(const py::bytes& data, const py::handle& pattern) {
  Program program = to_program(pattern);
  Text text(data);
  return without_gil([&] {
    std::vector<std::pair<size_t, size_t>> spans;
    Matcher matcher(program);
    each_line(text, [&](Text line) {
      size_t start = line.data() - text.data();
      if (matcher.search(line)) spans.emplace_back(start, start + line.size());
    });
    return spans;
  });
}

py::list py_read_log(const py::bytes& data, const py::handle& syntax, const py::handle& clock,
                     std::optional<Span> span, const py::object& pattern) {
  std::optional<Window> window;
  if (span) window = Window{span->first, span->second};
  std::optional<Program> program;
  if (!pattern.is_none()) program = to_program(pattern);
  auto lines = without_gil([&, text = Text(data), s = to_syntax(syntax), c = to_clock(clock)] {
    return read_log(text, s, c, window, program);
  });
  py::list result;
  for (const auto& [text, stamp, level] : lines) {
    py::object when = py::none();
    if (stamp) when = py::make_tuple(stamp->micros, stamp->zoned, stamp->start, stamp->end);
    result.append(py::make_tuple(copy(text), when, level));
  }
  return result;
}

py::list py_group_log(const py::bytes& data, const py::handle& syntax, const py::handle& clock, Span span) {
  auto groups = without_gil([&, text = Text(data), s = to_syntax(syntax), c = to_clock(clock)] {
    return group_log(text, s, c, {span.first, span.second});
  });
  py::list result;
  for (const Group& group : groups) {
    std::string text;
    for (const std::string& word : group.words) text.append(text.empty() ? "" : " ").append(word);
    result.append(py::make_tuple(copy(text), group.level, group.before, group.inside, group.first,
                                 group.last, copy(group.sample)));
  }
  return result;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("read_table", py_read_table);
  module.def("find_lines", py_find_lines);
  module.def("read_log", py_read_log);
  module.def("group_log", py_group_log);
  module.def("align", align, py::call_guard<py::gil_scoped_release>());
  module.def("onsets", onsets, py::call_guard<py::gil_scoped_release>());
}
