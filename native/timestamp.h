// Finds a line's timestamp by layouts, whose directives firsthand.engine.plan.LogSyntax lists.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "text.h"

namespace firsthand {

// What a stamp that lacks a year or a zone is read against.
struct Clock {
  int64_t now;  // seconds since the epoch
  int year;
  int offset;        // seconds east of UTC
  std::string zone;  // an IANA name, which outranks the offset
};

// Syslog's "<34>" at the start of a line.
struct Priority {
  size_t size = 0;
  int level = -1;
};

inline Priority priority(Text line) {
  if (line[0] != '<') return {};
  size_t at = 1;
  int value = 0;
  for (; at < line.size() && at < 4 && is_digit(line[at]); ++at) value = value * 10 + line[at] - '0';
  bool framed = at > 1 && at < line.size() && line[at] == '>' && value < 192;
  return framed ? Priority{at + 1, value % 8} : Priority{};
}

struct Stamp {
  size_t start, end;
  int64_t micros;
  bool zoned;
  char letter;  // glog's severity, or 0
};

struct Zones {
  std::map<std::string, int, std::less<>> offsets;  // by abbreviation
  std::vector<std::string> areas;                   // what an IANA name begins with
  std::function<std::optional<int>(Text name, int64_t wall)> offset_of;
};

struct Fields {
  int64_t year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0, micros = 0, epoch = 0;
  std::optional<int> offset;
  Text zone;
  char letter = 0, half = 0;
};

struct Day {
  int64_t date = 0;  // its year, month and day, packed
  std::optional<int64_t> days;  // since the epoch, if there is such a date
};

// It remembers the last line, so each thread needs its own.
class Dater {
 public:
  Dater(std::vector<std::string> layouts, Zones zones, Clock clock);

  // `line` is not blank.
  std::optional<Stamp> stamp(Text line) const;
  std::optional<Stamp> last_stamp(Text data) const;

 private:
  std::optional<int64_t> seconds(Fields& fields) const;
  int64_t to_utc(int64_t wall, Fields& fields) const;
  std::optional<int> offset_in(Text zone, int64_t wall) const;

  std::vector<std::string> layouts_;
  Zones zones_;
  Clock clock_;
  // The layouts that a byte can open, one a bit: at the line's start, and further on.
  std::array<uint32_t, 256> first_{}, later_{};
  // Most lines begin as the last did, up to the minute. In the first layout that part is not reread.
  size_t minute_ = 0;
  mutable std::string head_;
  mutable Fields head_fields_;
  mutable Day day_;
  mutable std::map<std::pair<int64_t, std::string>, std::optional<int>> offsets_;  // by quarter hour and zone
};

}  // namespace firsthand
