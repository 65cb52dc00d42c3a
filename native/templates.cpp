#include "templates.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "vectors.h"

namespace firsthand {
namespace {

constexpr size_t kMaxWords = 48, kMaxShapes = 50000, kCompared = 64, kLongestSeen = 400, kLongestSample = 4096;
constexpr Text kAny = "<*>";

struct KeyEnd {
  static bool is(char c) { return one_of(c, "=[(:"); }
#ifdef FIRSTHAND_X86
  static __m128i are(__m128i bytes) { return equal(bytes, '=') | equal(bytes, '[') | equal(bytes, '(') | equal(bytes, ':'); }
#endif
};

// Copies `text` to `out`. A word with a digit is a variable, but keeps its key: "pid=12" becomes
// "pid=<*>". It writes at most twice the text, and two bytes more. It looks at 64 bytes at once.
char* mask(Text text, char* out) {
  size_t done = 0, key = 0;  // where the last variable ended, and where the last key did
  for (size_t from = 0; from < text.size(); from = std::max(done, from + 64)) {
    uint64_t digits = marks<Digit>(text, from), blanks = marks<Blank>(text, from);
    uint64_t keys = blanks | marks<KeyEnd>(text, from);
    while (digits) {
      uint64_t below = (digits - 1) & ~digits, ends = blanks & ~below;
      if (keys & below) key = from + 64 - __builtin_clzll(keys & below);
      out = std::copy(text.begin() + done, text.begin() + key, out);
      out = std::copy(kAny.begin(), kAny.end(), out);
      done = ends ? from + __builtin_ctzll(ends) : word_end(text, std::min(from + 64, text.size()));
      digits &= ends | -ends;
    }
    if (keys) key = from + 64 - __builtin_clzll(keys);
  }
  return std::copy(text.begin() + done, text.end(), out);
}

}  // namespace

// Eight bytes a step, and no final mixing: a map's prime number of buckets does that.
struct QuickHash {
  size_t operator()(Text text) const {
    uint64_t hash = text.size(), word = 0;
    if (text.size() < 8) return std::hash<Text>{}(text);
    for (size_t at = 0; at < text.size(); at += 8) {
      std::memcpy(&word, text.data() + std::min(at, text.size() - 8), 8);
      hash = (hash << 23 | hash >> 41) + word * 0x9E3779B97F4A7C15;
    }
    return hash;
  }
};

class Templates {
 public:
  std::vector<Group> groups;

  // Nearly every line, once masked, has been seen byte for byte, and is never split into words.
  Group& find(Text head, Text tail, int level) {
    if (size_t room = 2 * (head.size() + tail.size()) + 8; room > masked_.size()) masked_.resize(room);
    char* end = mask(head, masked_.data());
    *end++ = ' ';
    end = mask(tail, end);
    *end++ = static_cast<char>('1' + level);
    Text masked(masked_.data(), end - masked_.data());
    if (auto known = seen_.find(masked); known != seen_.end()) return groups[known->second];
    size_t index = find_by_words(masked.substr(0, masked.size() - 1), level);
    if (masked.size() <= kLongestSeen && seen_.size() < kMaxShapes) {
      seen_.emplace(kept_.emplace_back(masked), index);
    }
    return groups[index];
  }

 private:
  size_t find_by_words(Text masked, int level) {
    std::vector<std::string> words;
    std::string shape(1, static_cast<char>('1' + level));
    for (size_t start, end = 0; words.size() < kMaxWords && (start = skip_blanks(masked, end)) < masked.size();) {
      end = word_end(masked, start);
      shape.append(words.emplace_back(masked.substr(start, end - start))).push_back(' ');
    }
    if (auto known = shapes_.find(shape); known != shapes_.end()) return known->second;
    // Past the limit, new shapes share one catch-all group a level, which bounds memory.
    if (shapes_.size() >= kMaxShapes) return place({std::string(kAny)}, level);
    return shapes_[std::move(shape)] = place(std::move(words), level);
  }

  // Joins the newest group of this length and level that shares four words in five.
  size_t place(std::vector<std::string> words, int level) {
    auto& peers = peers_[{words.size(), level}];
    for (size_t back = 1; back <= std::min(peers.size(), kCompared); ++back) {
      size_t index = peers[peers.size() - back], same = 0;
      auto& theirs = groups[index].words;
      for (size_t i = 0; i < words.size(); ++i) same += words[i] == theirs[i];
      if (same * 5 < words.size() * 4) continue;
      for (size_t i = 0; i < words.size(); ++i) {
        if (words[i] != theirs[i]) theirs[i] = kAny;
      }
      return index;
    }
    peers.push_back(groups.size());
    groups.push_back({std::move(words), level});
    return peers.back();
  }

  std::string masked_;
  std::deque<std::string> kept_;  // what the keys of seen_ point into
  std::unordered_map<Text, size_t, QuickHash> seen_;
  std::unordered_map<std::string, size_t> shapes_;
  std::map<std::pair<size_t, int>, std::vector<size_t>> peers_;
};

LogGrouper::LogGrouper(LogSyntax syntax, Window window)
    : syntax_(std::move(syntax)), window_(window), templates_(std::make_unique<Templates>()) {}

LogGrouper::~LogGrouper() = default;

const std::vector<Group>& LogGrouper::groups() const { return templates_->groups; }

void LogGrouper::feed(Text data) {
  std::string* sample = nullptr;  // if the line above became one
  each_line(data, [&](Text line) {
    if (std::string* above = std::exchange(sample, nullptr); above && is_blank(line[0])) {
      (*above += '\n') += line.substr(0, kLongestSample);
    }
    auto stamp = syntax_.dater.stamp(line);
    if (stamp) time_ = stamp->micros;
    if (is_blank(line[0]) || !time_ || *time_ > window_.until) return;
    Group& group = templates_->find(line.substr(0, stamp ? stamp->start : 0),
                                    line.substr(stamp ? stamp->end : 0), syntax_.levels.of(line, stamp));
    if (*time_ < window_.since) {
      ++group.before;
    } else if (group.inside++ == 0) {
      group.first = group.last = *time_;
      sample = &(group.sample = line.substr(0, kLongestSample));
    } else {
      group.first = std::min(group.first, *time_);
      group.last = std::max(group.last, *time_);
    }
  });
}

}  // namespace firsthand
