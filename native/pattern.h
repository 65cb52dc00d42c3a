// Linear-time search: a DFA built lazily from the NFA that firsthand.engine.patterns compiles.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <vector>

#include "text.h"

namespace firsthand {

// Mirrors firsthand.engine.patterns.Op.
enum class Op { match, byte, fork, line_start, line_end, boundary, no_boundary };

struct Step {
  Op op;
  size_t next, other;
  std::bitset<256> bytes;
};

// The last step is the entry.
using Program = std::vector<Step>;

// Holds the DFA cache, so each thread needs its own.
class Matcher {
 public:
  explicit Matcher(const Program& program);
  bool search(Text line);

 private:
  enum class Before { start, word, other };
  using State = std::pair<Before, std::vector<size_t>>;

  void reset();
  int32_t intern(State state);
  int32_t advance(int32_t from, int symbol);

  const Program& program_;
  std::map<State, int32_t> ids_;
  std::vector<const State*> states_;
  std::vector<int32_t> moves_;
};

}  // namespace firsthand
