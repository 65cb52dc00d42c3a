// Finds a log line's severity.
#pragma once

#include "timestamp.h"

namespace firsthand {

class Levels {
 public:
  explicit Levels(const std::vector<std::pair<std::string, int>>& words);

  // A syslog severity, or -1. `line` is not blank.
  int of(Text line, const std::optional<Stamp>& stamp) const;

 private:
  static constexpr size_t kLongest = 12;
  std::array<std::vector<std::pair<uint64_t, int>>, kLongest + 1> words_;  // by length
};

}  // namespace firsthand
