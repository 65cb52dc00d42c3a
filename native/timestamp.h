// Finds a line's timestamp by layouts, whose directives firsthand.engine.plan.LogSyntax lists.
#pragma once

#include <array>
#include <cstdint>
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
  int offset;  // seconds east of UTC
};

struct Stamp {
  size_t start, end;
  int64_t micros;
  bool zoned;
  char letter;  // glog's severity, or 0
};

using Zones = std::map<std::string, int, std::less<>>;

struct Fields {
  int64_t year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0, micros = 0, epoch = 0;
  std::optional<int> offset;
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
};

}  // namespace firsthand
