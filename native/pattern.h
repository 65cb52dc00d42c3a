// Linear-time search: a DFA built lazily from the NFA that firsthand.engine.nfa compiles.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <vector>

#include "sieve.h"

namespace firsthand {

// Mirrors firsthand.engine.nfa.Op.
enum class Op { match, byte, fork, line_start, line_end, boundary, no_boundary };

struct Step {
  Op op;
  size_t next, other;
  std::bitset<256> bytes;
};

// The last step is the entry.
using Program = std::vector<Step>;

struct Pattern {
  Program program;
  std::vector<Fragment> fragments;  // each match holds one of them, unless there are none
};

// Holds the DFA cache, so each thread needs its own.
class Matcher {
 public:
  explicit Matcher(Pattern pattern);
  Matcher(const Matcher&) = delete;  // states_ points into ids_

  // The first line that is not blank and holds a match. Empty if there is none.
  Text first_match(Text data);
  bool search(Text line);

 private:
  enum class Before { start, word, other };
  using State = std::pair<Before, std::vector<size_t>>;

  void reset();
  int32_t intern(State state);
  int32_t advance(int32_t from, int symbol);

  Program program_;
  Sieve sieve_;
  bool anchored_;
  std::map<State, int32_t> ids_;
  std::vector<const State*> states_;
  std::vector<int32_t> moves_;
};

}  // namespace firsthand
