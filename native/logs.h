// Joins a log's lines into records, and filters them by time, level and pattern.
#pragma once

#include <utility>

#include "levels.h"
#include "pattern.h"

namespace firsthand {

constexpr size_t kLongestRecord = 16 << 20;  // a longer one is cut where a piece ends

struct LogSyntax {
  Dater dater;
  Levels levels;
};

// In microseconds, both ends included. A line with no stamp goes by the last stamp above it.
struct Window {
  int64_t since, until;
};

struct Wanted {
  std::optional<Window> window;
  std::optional<int> level;  // the mildest

  bool has_time(std::optional<int64_t> time) const {
    return !window || (time && *time >= window->since && *time <= window->until);
  }
  bool has_level(int own) const { return !level || (own >= 0 && own <= *level); }
};

struct Record {
  Text text;
  std::optional<Stamp> stamp;
  int level;
};

// Takes a log in pieces of whole lines. For one thread at a time.
class LogFilter {
 public:
  LogFilter(LogSyntax syntax, Pattern trace, Wanted wanted, std::optional<Pattern> pattern);

  // A piece's last record is held back unless it is the `last`. The answer lasts until the next call.
  std::vector<Record> feed(Text data, bool last);

 private:
  enum class Kind { end, indented, trace, dated, plain };
  struct Line {
    Text text;
    Kind kind;
    std::optional<Stamp> stamp;
  };

  Line classify(Text text);
  Line line_from(Text data, const char* at);
  Record read_record(Text data, Line& line);
  const char* head_above(Text data);
  void filter(Text data, std::vector<Record>& records);

  LogSyntax syntax_;
  Matcher trace_;
  Wanted wanted_;
  std::optional<Matcher> matcher_;
  std::optional<int64_t> time_;
  std::string held_, joined_;
};

// Mirrors firsthand.engine.plan.Oddity.
enum Oddity { kControl = 1, kJson = 2, kNotAscii = 4 };

unsigned oddities(Text data);

}  // namespace firsthand
