#include "pattern.h"

#include <algorithm>

namespace firsthand {
namespace {

constexpr int kEnd = 256, kSymbols = 257;
constexpr int32_t kUnknown = -1, kMatched = -2, kHopeless = -3;
constexpr size_t kMaxStates = 2048;

// Whether every way from the entry begins with "^".
bool is_anchored(const Program& program) {
  std::vector<bool> seen(program.size());
  for (std::vector<size_t> pending{program.size() - 1}; !pending.empty();) {
    size_t index = pending.back();
    pending.pop_back();
    const Step& step = program[index];
    if (seen[index] || step.op == Op::line_start) continue;
    if (step.op != Op::fork) return false;
    seen[index] = true;
    pending.insert(pending.end(), {step.next, step.other});
  }
  return true;
}

}  // namespace

Matcher::Matcher(Pattern pattern)
    : program_(std::move(pattern.program)), sieve_(std::move(pattern.fragments)),
      anchored_(is_anchored(program_)) {
  reset();
}

void Matcher::reset() {
  ids_.clear();
  states_.clear();
  moves_.clear();
  intern({Before::start, {}});
}

// A state's id is the offset of its row of moves, which saves a multiplication a byte.
int32_t Matcher::intern(State state) {
  auto [entry, added] = ids_.emplace(std::move(state), static_cast<int32_t>(moves_.size()));
  if (added) {
    states_.push_back(&entry->first);
    moves_.resize(moves_.size() + kSymbols, kUnknown);
  }
  return entry->second;
}

int32_t Matcher::advance(int32_t from, int symbol) {
  auto [before, pending] = *states_[from / kSymbols];
  bool word = symbol != kEnd && (is_alnum(static_cast<char>(symbol)) || symbol == '_');
  bool boundary = word != (before == Before::word);
  pending.push_back(program_.size() - 1);  // a match may start at any byte
  std::vector<bool> seen(program_.size());
  std::vector<size_t> reached;
  while (!pending.empty()) {
    size_t index = pending.back();
    pending.pop_back();
    if (seen[index]) continue;
    seen[index] = true;
    const Step& step = program_[index];
    bool passes = false;
    switch (step.op) {
      case Op::match: return moves_[from + symbol] = kMatched;
      case Op::byte:
        if (symbol != kEnd && step.bytes[symbol]) reached.push_back(step.next);
        break;
      case Op::fork:
        pending.push_back(step.other);
        passes = true;
        break;
      case Op::line_start: passes = before == Before::start; break;
      case Op::line_end: passes = symbol == kEnd; break;
      case Op::boundary: passes = boundary; break;
      case Op::no_boundary: passes = !boundary; break;
    }
    if (passes) pending.push_back(step.next);
  }
  if (anchored_ && reached.empty()) return moves_[from + symbol] = kHopeless;
  std::sort(reached.begin(), reached.end());
  reached.erase(std::unique(reached.begin(), reached.end()), reached.end());
  State next{word ? Before::word : Before::other, std::move(reached)};
  if (states_.size() >= kMaxStates) {  // bounds memory; the time stays linear in the text
    reset();
    return intern(std::move(next));
  }
  int32_t id = intern(std::move(next));
  return moves_[from + symbol] = id;
}

Text Matcher::first_match(Text data) {
  for (size_t at = 0; at < data.size() && (sieve_.empty() || (at = sieve_.find(data, at)) < data.size());) {
    Text line = line_around(data, at);
    if (!is_empty(line) && search(line)) return line;
    at = line.data() + line.size() + 1 - data.data();
  }
  return {};
}

bool Matcher::search(Text line) {
  int32_t state = 0;
  for (unsigned char symbol : line) {
    int32_t next = moves_[state + symbol];
    if (next < 0) {
      if (next == kUnknown) next = advance(state, symbol);
      if (next < 0) return next == kMatched;
    }
    state = next;
  }
  int32_t last = moves_[state + kEnd];
  return (last == kUnknown ? advance(state, kEnd) : last) == kMatched;
}

}  // namespace firsthand
