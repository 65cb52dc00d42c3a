// Filters log lines by time and pattern.
#pragma once

#include "levels.h"
#include "pattern.h"

namespace firsthand {

struct LogSyntax {
  Dater dater;
  Levels levels;
};

// In microseconds, both ends included. A line with no stamp goes by the last stamp above it.
struct Window {
  int64_t since, until;
};

struct Line {
  Text text;
  std::optional<Stamp> stamp;
  int level;
};

// Takes a log in pieces of whole lines. For one thread at a time.
class LogFilter {
 public:
  LogFilter(LogSyntax syntax, std::optional<Window> window, std::optional<Pattern> pattern);
  std::vector<Line> feed(Text data);

 private:
  LogSyntax syntax_;
  std::optional<Window> window_;
  std::optional<Matcher> matcher_;
  std::optional<int64_t> time_;
};

bool is_plain(Text data);

}  // namespace firsthand
