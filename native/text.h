// Byte-level helpers. They ignore the locale on purpose: results must not depend on it.
#pragma once

#include <cstddef>
#include <string_view>

namespace firsthand {

using Text = std::string_view;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_alpha(char c) { return is_upper(static_cast<char>(c & ~32)); }
inline bool is_alnum(char c) { return is_alpha(c) || is_digit(c); }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
inline char lower(char c) { return is_upper(c) ? static_cast<char>(c + 32) : c; }

// A loop, which unrolls for a literal set where `find` would call memchr.
inline bool one_of(char c, Text set) {
  bool found = false;
  for (char member : set) found |= member == c;
  return found;
}

inline bool starts_with(Text text, Text head) { return text.substr(0, head.size()) == head; }

inline bool ends_with(Text text, Text tail) {
  return text.size() >= tail.size() && text.substr(text.size() - tail.size()) == tail;
}

inline size_t skip_blanks(Text text, size_t at) {
  while (at < text.size() && is_blank(text[at])) ++at;
  return at;
}

inline size_t word_end(Text text, size_t at) {
  while (at < text.size() && !is_blank(text[at])) ++at;
  return at;
}

inline bool is_empty(Text line) { return skip_blanks(line, 0) == line.size(); }

// The line that holds the byte at `at`, without its line end.
inline Text line_around(Text data, size_t at) {
  size_t start = at ? data.rfind('\n', at - 1) + 1 : 0;
  return data.substr(start, data.find('\n', at) - start);
}

// Calls visit(line) for each line that is not blank, without its line end.
template <typename Visit>
void each_line(Text data, Visit visit) {
  for (size_t start = 0; start < data.size();) {
    size_t end = data.find('\n', start);
    if (end == Text::npos) end = data.size();
    Text line = data.substr(start, end - start);
    if (!is_empty(line)) visit(line);
    start = end + 1;
  }
}

}  // namespace firsthand
