#include "json.h"

#include <charconv>

#include "vectors.h"

namespace firsthand {
namespace {

constexpr int kDeepest = 4;

struct QuoteOrEscape {
  static bool is(char c) { return c == '"' || c == '\\'; }
#ifdef FIRSTHAND_X86
  static __m128i are(__m128i bytes) { return equal(bytes, '"') | equal(bytes, '\\'); }
#endif
};

class Reader {
 public:
  Reader(Text line, std::vector<Field>& fields) : line_(line), fields_(fields), marks_(marks<QuoteOrEscape>(line, 0)) {}

  bool whole() { return object(-1, 1) && skip_blanks(line_, at_) == line_.size(); }

 private:
  __attribute__((always_inline)) char next() {
    if (at_ < line_.size() && line_[at_] > ' ') return line_[at_];
    at_ = skip_blanks(line_, at_);
    return at_ < line_.size() ? line_[at_] : 0;
  }

  __attribute__((always_inline)) bool take(char c) { return next() == c && ++at_; }

  // From after the opening quote.
  __attribute__((always_inline)) bool string(Text& text) {
    for (size_t at = at_; at < line_.size();) {
      if (at - from_ >= 64) marks_ = marks<QuoteOrEscape>(line_, from_ = at);
      uint64_t ahead = marks_ >> (at - from_);
      if (!ahead) {
        at = from_ + 64;
      } else if (line_[at += __builtin_ctzll(ahead)] == '"') {
        text = Text(line_.data() + at_, at - at_);
        at_ = at + 1;
        return true;
      } else {
        at += 2;
      }
    }
    return false;
  }

  bool brackets() {
    Text skipped;
    for (size_t open = 0; at_ < line_.size();) {
      char c = line_[at_++];
      if (c == '"' && !string(skipped)) return false;
      if (one_of(c, "[{")) ++open;
      if (one_of(c, "]}") && !--open) return true;
    }
    return false;
  }

  bool object(int parent, int depth) {
    if (!take('{')) return false;
    if (take('}')) return true;
    do {
      Field& field = fields_.emplace_back();
      field.parent = parent;
      if (!take('"') || !string(field.key) || !take(':')) return false;
      char first = next();
      size_t start = at_;
      if (first == '"') {
        field.quoted = ++at_;
        if (!string(field.value)) return false;
      } else if (first == '{' && depth < kDeepest) {
        if (!object(static_cast<int>(fields_.size()) - 1, depth + 1)) return false;
      } else {
        if (one_of(first, "[{")) {
          if (!brackets()) return false;
        } else {
          while (at_ < line_.size() && !one_of(line_[at_], ",} \t")) ++at_;
        }
        if (at_ == start) return false;
        field.value = line_.substr(start, at_ - start);
      }
    } while (take(','));
    return take('}');
  }

  Text line_;
  std::vector<Field>& fields_;
  size_t at_ = 0, from_ = 0;
  uint64_t marks_;  // of the 64 bytes at `from_`
};

// The code unit of a \uXXXX at `at`, or -1.
int code_unit(Text text, size_t at) {
  unsigned unit = 0;
  if (at + 6 > text.size() || text.substr(at, 2) != "\\u") return -1;
  const char* end = text.data() + at + 6;
  return std::from_chars(end - 4, end, unit, 16).ptr == end ? static_cast<int>(unit) : -1;
}

void append_utf8(int code, std::string& out) {
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  out += static_cast<char>(more ? (0xFF80 >> more) | code >> 6 * more : code);
  while (more--) out += static_cast<char>(0x80 | (code >> 6 * more & 63));
}

}  // namespace

bool read_fields(Text line, std::vector<Field>& fields) {
  fields.clear();
  return Reader(line, fields).whole();
}

void append_path(const std::vector<Field>& fields, const Field& field, std::string& out) {
  if (field.parent >= 0) {
    append_path(fields, fields[field.parent], out);
    out += '.';
  }
  out += field.key;
}

void append_unescaped(Text text, std::string& out) {
  for (size_t at; (at = text.find('\\')) != Text::npos && at + 1 < text.size();) {
    out += text.substr(0, at);
    int code = code_unit(text, at);
    char c = text[at + 1];
    if (code < 0) {
      at += 2;
      if (!one_of(c, "rbf")) out += c == 'n' ? '\n' : c == 't' ? '\t' : c;
    } else {
      at += 6;
      if (int low = code >> 10 == 0x36 ? code_unit(text, at) : -1; low >> 10 == 0x37) {
        code = 0x10000 + ((code & 1023) << 10 | (low & 1023));
        at += 6;
      }
      if (code && code != '\r') append_utf8(code >> 11 == 0x1B ? '?' : code, out);
    }
    text.remove_prefix(at);
  }
  out += text;
}

}  // namespace firsthand
