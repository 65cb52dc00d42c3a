// Groups log lines into templates, and counts each before and inside a window.
#pragma once

#include <unordered_map>

#include "logs.h"

namespace firsthand {

struct Group {
  std::vector<std::string> words;
  int level;
  int64_t before = 0, inside = 0;
  int64_t first = 0, last = 0;  // of the lines inside the window
  Text sample{};                // the first of them
};

std::vector<Group> group_log(Text data, const LogSyntax& syntax, const Window& window);

}  // namespace firsthand
