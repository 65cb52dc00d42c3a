// Finds a line's timestamp by layouts, whose directives firsthand.engine.plan.LogSyntax lists.
#pragma once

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

std::optional<Stamp> find_stamp(Text line, const std::vector<std::string>& layouts,
                                const Zones& zones, const Clock& clock);

}  // namespace firsthand
