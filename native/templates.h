// Groups log lines into templates, and counts each before and inside a window.
#pragma once

#include <memory>
#include <unordered_map>

#include "logs.h"

namespace firsthand {

struct Group {
  std::vector<std::string> words;
  int level;
  int64_t before = 0, inside = 0;
  int64_t first = 0, last = 0;  // of the lines inside the window
  std::string sample{};         // the first of them, with an indented line below it
};

class Templates;

// Takes a log in pieces of whole lines. For one thread at a time.
class LogGrouper {
 public:
  LogGrouper(LogSyntax syntax, Window window);
  ~LogGrouper();

  void feed(Text data);
  const std::vector<Group>& groups() const;

 private:
  LogSyntax syntax_;
  Window window_;
  std::unique_ptr<Templates> templates_;
  std::optional<int64_t> time_;
};

}  // namespace firsthand
