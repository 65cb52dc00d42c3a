// Reads log lines: their time, their severity, and whether they pass a filter.
#pragma once

#include <unordered_map>

#include "pattern.h"
#include "timestamp.h"

namespace firsthand {

struct LogSyntax {
  std::vector<std::string> layouts;
  Zones zones;
  std::unordered_map<std::string, int> levels;
};

// In microseconds, both ends included. A line with no stamp goes by the last stamp above it.
struct Window {
  int64_t since, until;
};

struct Line {
  Text text;
  std::optional<Stamp> stamp;
  int level;  // a syslog severity, or -1
};

std::optional<Stamp> stamp_of(Text line, const LogSyntax& syntax, const Clock& clock);
int level_of(Text line, const std::optional<Stamp>& stamp, const LogSyntax& syntax);

std::vector<Line> read_log(Text data, const LogSyntax& syntax, const Clock& clock,
                           const std::optional<Window>& window,
                           const std::optional<Program>& pattern);

}  // namespace firsthand
