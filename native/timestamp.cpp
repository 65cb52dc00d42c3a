#include "timestamp.h"

#include <algorithm>
#include <stdexcept>

namespace firsthand {
namespace {

constexpr size_t kSearched = 128, kMostOffsets = 4096;
constexpr int64_t kDay = 86400, kQuarter = 900;
constexpr Text kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";

class Cursor {
 public:
  Cursor(Text line, size_t start, size_t origin) : at(start), line_(line), origin_(origin) {}

  // It stops before `until`, a place in the layout, and can go on from there.
  bool follow(Text layout, const Zones& zones, Fields& fields, size_t from, size_t until) {
    for (size_t i = from; i < until; ++i) {
      char c = layout[i];
      bool fits = c == '%'   ? ++i < layout.size() && directive(layout[i], zones, fields)
                  : c == '^' ? at == origin_
                  : c == ' ' ? spaces()
                             : take(Text(&c, 1));
      if (!fits) return false;
    }
    return until < layout.size() || !is_digit(peek());
  }

  size_t at;

 private:
  char peek(size_t ahead = 0) const { return at + ahead < line_.size() ? line_[at + ahead] : 0; }

  bool take(Text any) {
    if (!one_of(peek(), any)) return false;
    ++at;
    return true;
  }

  bool spaces() {
    if (!take(" ")) return false;
    while (take(" ")) {}
    return true;
  }

  bool digits(size_t least, size_t most, int64_t& value) {
    size_t count = 0;
    int64_t sum = 0;  // a local, which the compiler knows is not `at`
    for (char c; count < most && is_digit(c = peek(count)); ++count) sum = sum * 10 + (c - '0');
    at += count;
    value = sum;
    return count >= least;
  }

  bool month_name(int64_t& month) {
    if (!is_upper(peek())) return false;
    for (month = 1; month <= 12; ++month) {
      if (line_.substr(at, 3) == kMonths.substr(month * 3 - 3, 3)) {
        at += 3;
        return true;
      }
    }
    return false;
  }

  void fraction(int64_t& micros) {
    if (!one_of(peek(), ".,") || !is_digit(peek(1))) return;
    ++at;
    for (int64_t weight = 100000; is_digit(peek()); weight /= 10) micros += (line_[at++] - '0') * weight;
  }

  std::optional<int> zone(const Zones& zones) {
    bool spaced = take(" ");
    if (!spaced && take("Z")) return 0;
    char sign = peek();
    if (take("+-")) {
      int64_t hours, minutes = 0;
      if (!digits(2, 2, hours)) return {};
      size_t after_hours = at;
      take(":");
      if (!digits(2, 2, minutes)) {
        at = after_hours;
        minutes = 0;
        // " -12" may be a number in the message; PostgreSQL's is followed by its pid or a comma.
        bool is_set_apart = line_.substr(at, 2) == " [" || peek() == ',' || at == line_.size();
        if (spaced && hours >= 10 && !is_set_apart) return {};
      }
      if (is_digit(peek()) || hours > 14 || minutes > 59) return {};
      return static_cast<int>((sign == '-' ? -60 : 60) * (hours * 60 + minutes));
    }
    size_t start = at;
    while (is_alnum(peek())) ++at;
    auto named = zones.offsets.find(line_.substr(start, at - start));
    if (!spaced || named == zones.offsets.end()) return {};
    return named->second;
  }

  Text zone_name(const Zones& zones) {
    if (peek() != ' ' || !is_upper(peek(1))) return {};
    size_t size = 1;
    while (is_alnum(peek(size)) || one_of(peek(size), "/_+-")) ++size;
    Text name = line_.substr(at + 1, size - 1);
    size_t slash = name.find('/');
    if (slash == Text::npos || !std::count(zones.areas.begin(), zones.areas.end(), name.substr(0, slash))) return {};
    at += size;
    return name;
  }

  bool directive(char name, const Zones& zones, Fields& f) {
    switch (name) {
      case 'Y': return digits(4, 4, f.year) && f.year >= 1900 && f.year < 2100;
      case 'y': return digits(2, 2, f.year) && (f.year += 2000);
      case 'm': return digits(2, 2, f.month);
      case 'b': return month_name(f.month);
      case 'd': return digits(1, 2, f.day);
      case 'T': return take("T ");
      case 'H': return digits(1, 2, f.hour);
      case 'M': return digits(2, 2, f.minute);
      case 'S': return digits(2, 2, f.second);
      case 's': return peek() == '1' && digits(10, 10, f.epoch);
      case 'f': fraction(f.micros); return true;
      case 'L': f.letter = peek(); return take("IWEF");
      case 'p':
        if (peek() == ' ' && one_of(peek(1), "AP") && peek(2) == 'M' && !is_alnum(peek(3))) {
          f.half = peek(1);
          at += 3;
        }
        return true;
      case 'z': {
        size_t before = at;
        if ((f.offset = zone(zones))) return true;
        at = before;
        f.zone = zone_name(zones);
        return true;
      }
      default: return false;
    }
  }

  Text line_;
  size_t origin_;
};

std::optional<int64_t> days_since_epoch(int year, int month, int day) {
  static constexpr int kBefore[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  if (month < 1 || month > 12) return {};
  bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  if (day < 1 || day > kBefore[month] - kBefore[month - 1] + (leap && month == 2)) return {};
  int past = year - 1;
  int64_t days = past * int64_t{365} + past / 4 - past / 100 + past / 400;
  return days + kBefore[month - 1] + (leap && month > 2) + day - 719163;
}

bool opens(Text layout, char c) {
  if (layout.size() < 2 || layout[0] != '%') return is_digit(c) || is_upper(c);
  switch (layout[1]) {
    case 'Y': return one_of(c, "12");
    case 's': return c == '1';
    case 'b': return one_of(c, "JFMASOND");
    case 'L': return one_of(c, "IWEF");
    default: return is_digit(c);
  }
}

}  // namespace

Dater::Dater(std::vector<std::string> layouts, Zones zones, Clock clock)
    : layouts_(std::move(layouts)), zones_(std::move(zones)), clock_(std::move(clock)) {
  if (layouts_.size() > 32) throw std::invalid_argument("there may be at most 32 layouts");
  if (size_t at = layouts_.empty() ? Text::npos : layouts_[0].find("%M:"); at != Text::npos) minute_ = at + 3;
  for (size_t index = 0; index < layouts_.size(); ++index) {
    Text layout = layouts_[index];
    bool anchored = layout.substr(0, 1) == "^";
    for (char c = '0'; c <= 'Z'; ++c) {
      uint32_t bit = uint32_t{opens(layout.substr(anchored), c)} << index;
      first_[c] |= bit;
      if (!anchored) later_[c] |= bit;
    }
  }
}

// Zones change their offset only on the quarter hour, so Python is asked seldom.
std::optional<int> Dater::offset_in(Text zone, int64_t wall) const {
  if (offsets_.size() > kMostOffsets) offsets_.clear();
  wall -= (wall % kQuarter + kQuarter) % kQuarter;
  auto [entry, added] = offsets_.try_emplace({wall, std::string(zone)});
  return added ? entry->second = zones_.offset_of(zone, wall) : entry->second;
}

int64_t Dater::to_utc(int64_t wall, Fields& f) const {
  if (!f.zone.empty()) f.offset = offset_in(f.zone, wall);
  if (f.offset) return wall - *f.offset;
  return wall - (clock_.zone.empty() ? clock_.offset : offset_in(clock_.zone, wall).value_or(clock_.offset));
}

std::optional<int64_t> Dater::seconds(Fields& f) const {
  if (f.epoch) return f.epoch;
  if (f.hour > (f.half ? 12 : 23) || f.minute > 59 || f.second > 60) return {};
  int64_t hour = f.half ? f.hour % 12 + (f.half == 'P' ? 12 : 0) : f.hour;
  int64_t time = hour * 3600 + f.minute * 60 + f.second;
  if (f.year) {
    if (int64_t date = f.year << 16 | f.month << 8 | f.day; date != day_.date) {
      day_ = {date, days_since_epoch(f.year, f.month, f.day)};
    }
    return day_.days ? std::optional(to_utc(*day_.days * kDay + time, f)) : std::nullopt;
  }
  // The latest year that doesn't put the line in the future; 29 February may be 8 years back.
  for (int year = clock_.year + 1; year >= clock_.year - 8; --year) {
    auto days = days_since_epoch(year, f.month, f.day);
    if (days && *days * kDay + time <= clock_.now + 2 * kDay) return to_utc(*days * kDay + time, f);
  }
  return {};
}

std::optional<Stamp> Dater::stamp(Text line) const {
  if (is_blank(line[0])) return {};  // a date inside a stack trace is not the line's time
  size_t origin = priority(line).size;
  for (size_t start = origin; start < std::min(line.size(), kSearched); ++start) {
    uint32_t open = (start > origin ? later_ : first_)[static_cast<unsigned char>(line[start])];
    if (!open || (start && is_alnum(line[start - 1]))) continue;
    for (; open; open &= open - 1) {
      Fields fields;
      Cursor cursor(line, start, origin);
      size_t index = __builtin_ctz(open), done = 0;
      Text layout = layouts_[index];
      if (!index && start == origin && minute_) {
        if (head_.empty() || line.substr(start, head_.size()) != head_) {
          if (!cursor.follow(layout, zones_, fields, 0, minute_)) continue;
          head_ = line.substr(start, cursor.at - start);
          head_fields_ = fields;
        }
        fields = head_fields_, cursor.at = start + head_.size(), done = minute_;
      }
      if (!cursor.follow(layout, zones_, fields, done, layout.size())) continue;
      auto time = seconds(fields);
      if (!time) return {};
      bool zoned = fields.offset || fields.epoch;
      return Stamp{start, cursor.at, *time * 1000000 + fields.micros, zoned, fields.letter};
    }
  }
  return {};
}

std::optional<Stamp> Dater::last_stamp(Text data) const {
  for (size_t end = data.size(); end;) {
    Text line = line_around(data, end - 1);
    if (auto found = is_empty(line) ? std::nullopt : stamp(line)) return found;
    end = line.data() - data.data();
  }
  return {};
}

}  // namespace firsthand
