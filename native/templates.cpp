#include "templates.h"

#include <algorithm>

namespace firsthand {
namespace {

constexpr size_t kMaxWords = 48, kMaxShapes = 50000, kCompared = 64;
constexpr Text kAny = "<*>";

// Appends the words of `text`, each followed by a space. A word with a digit is a variable,
// but keeps its key: "pid=12" becomes "pid=<*>".
void mask(Text text, std::string& shape, size_t& count) {
  for (size_t start, end = 0; count < kMaxWords && (start = skip_blanks(text, end)) < text.size(); ++count) {
    size_t key = start;
    for (end = start; end < text.size() && !is_blank(text[end]) && !is_digit(text[end]); ++end) {
      char c = text[end];
      if (c == '=' || c == '[' || c == '(' || c == ':') key = end + 1;
    }
    if (end < text.size() && is_digit(text[end])) {
      shape.append(text.substr(start, key - start)).append(kAny);
      end = word_end(text, end);
    } else {
      shape.append(text.substr(start, end - start));
    }
    shape.push_back(' ');
  }
}

class Grouper {
 public:
  std::vector<Group> groups;

  Group& find(std::string& shape, int level) {
    shape.push_back(static_cast<char>('1' + level));
    if (auto known = shapes_.find(shape); known != shapes_.end()) return groups[known->second];
    // Past the limit, new shapes share one catch-all group a level, which bounds memory.
    if (shapes_.size() >= kMaxShapes) return groups[place({std::string(kAny)}, level)];
    std::vector<std::string> words;
    for (size_t start = 0, end; (end = shape.find(' ', start)) != Text::npos; start = end + 1) {
      words.push_back(shape.substr(start, end - start));
    }
    size_t index = place(std::move(words), level);
    shapes_.emplace(shape, index);
    return groups[index];
  }

 private:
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

  std::unordered_map<std::string, size_t> shapes_;
  std::map<std::pair<size_t, int>, std::vector<size_t>> peers_;
};

}  // namespace

std::vector<Group> group_log(Text data, const LogSyntax& syntax, const Clock& clock,
                             const Window& window) {
  Grouper grouper;
  std::optional<int64_t> time;
  std::string shape;
  each_line(data, [&](Text line) {
    auto stamp = stamp_of(line, syntax, clock);
    if (stamp) time = stamp->micros;
    if (is_blank(line[0]) || !time || *time > window.until) return;
    size_t count = 0;
    shape.clear();
    if (stamp) mask(line.substr(0, stamp->start), shape, count);
    mask(line.substr(stamp ? stamp->end : 0), shape, count);
    Group& group = grouper.find(shape, level_of(line, stamp, syntax));
    if (*time < window.since) {
      ++group.before;
    } else if (group.inside++ == 0) {
      group.first = group.last = *time;
      group.sample = line;
    } else {
      group.first = std::min(group.first, *time);
      group.last = std::max(group.last, *time);
    }
  });
  return std::move(grouper.groups);
}

}  // namespace firsthand
