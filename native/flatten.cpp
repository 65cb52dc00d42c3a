#include "flatten.h"

#include <charconv>

namespace firsthand {
namespace {

constexpr size_t kDockerPart = 16 * 1024;
constexpr int64_t kSameWrite = 1000000;  // microseconds within which a trace follows its record

// The same in either case of a letter.
uint8_t bucket_of(Text word) { return word.size() * 89 + (word.front() & 31) * 7 + (word.back() & 31); }

size_t digits_end(Text text, size_t at) {
  while (at < text.size() && is_digit(text[at])) ++at;
  return at;
}

// Seconds, milliseconds, microseconds or nanoseconds as seconds, which a layout can read.
bool to_epoch(Text number, std::string& out) {
  size_t whole = digits_end(number, 0), end = whole;
  if (number.substr(whole, 1) == ".") end = digits_end(number, whole + 1);
  Text exponent = number.substr(end);
  bool scaled = whole == 1 && (exponent == "e+09" || exponent == "e9" || exponent == "E9");
  if (!scaled && !(exponent.empty() && whole >= 10 && whole <= 19 && whole % 3 == 1)) return false;
  out.assign(number.substr(0, whole)).append(number.substr(std::min(whole + 1, end), end - std::min(whole + 1, end)));
  out.resize(16, '0');
  out.insert(10, ".");
  return true;
}

// journald's form for a message that isn't text: [104,105].
bool append_bytes(Text list, std::string& out) {
  if (list[0] != '[' || list.find_first_not_of("0123456789, ", 1) != list.size() - 1) return false;
  for (size_t at = 0; (at = list.find_first_of("0123456789", at)) != Text::npos; at = digits_end(list, at)) {
    unsigned char byte = '?';
    std::from_chars(list.data() + at, list.data() + list.size(), byte);
    out += static_cast<char>(byte);
  }
  return true;
}

void append_indented(Text text, std::string& out) {
  for (size_t at; (at = text.find('\n')) != Text::npos; text.remove_prefix(at + 1)) {
    out.append(text.substr(0, at + 1)) += '\t';
  }
  out += text;
}

Text trimmed(Text text) {
  while (!text.empty() && one_of(text.back(), " \t\n")) text.remove_suffix(1);
  while (!text.empty() && one_of(text.front(), " \t\n")) text.remove_prefix(1);
  return text;
}

}  // namespace

Flattener::Flattener(LogSyntax syntax, Pattern trace, JsonSyntax json, Wanted wanted)
    : syntax_(std::move(syntax)), trace_(std::move(trace)), json_(std::move(json)), wanted_(wanted) {
  for (auto [role, paths] : {std::pair{kTime, &json_.time}, {kLevel, &json_.level}, {kMessage, &json_.message}}) {
    for (size_t rank = 0; rank < paths->size(); ++rank) {
      const std::string& path = (*paths)[rank];
      // "log.level" may be one key or two, so the field's own key starts after any dot.
      for (size_t start = 0; start < path.size(); start = std::min(path.find('.', start), path.size()) + 1) {
        keys_[bucket_of(Text(path).substr(start))].push_back({path, role, rank});
      }
    }
  }
  for (const auto& word : json_.levels) levels_[bucket_of(word.first)].push_back(word);
}

bool Flattener::read(Text line, Object& object) {
  if (!starts_with(line, "{") || !read_fields(line, object.fields)) return false;
  object.chosen.fill(nullptr);
  object.ranks.fill(Text::npos);
  object.time = {};
  object.level = -1;
  for (const Field& field : object.fields) {
    if (field.key.empty() || is_object(field)) continue;
    for (const Key& key : keys_[bucket_of(field.key)]) {
      if (key.rank >= object.ranks[key.role]) continue;
      if (field.parent >= 0) {
        path_.clear();
        append_path(object.fields, field, path_);
      }
      if (key.path != (field.parent >= 0 ? Text(path_) : field.key) || !fill(key.role, field, object)) continue;
      object.chosen[key.role] = &field;
      object.ranks[key.role] = key.rank;
    }
  }
  return true;
}

// False if the value doesn't suit the role, as "12ms" is no time.
bool Flattener::fill(Role role, const Field& field, Object& object) {
  Text value = field.value;
  if (role == kMessage) return field.quoted || value != "null";
  if (value.empty()) return false;
  if (role == kLevel) {
    if (field.key.size() < 3 && is_digit(value[0])) return false;
    for (const auto& [word, level] : levels_[bucket_of(value)]) {
      auto same = [](char known, char c) { return known == lower(c); };
      if (std::equal(word.begin(), word.end(), value.begin(), value.end(), same)) return object.level = level, true;
    }
    return false;
  }
  std::string epoch;
  bool is_number = to_epoch(value, epoch);
  auto stamp = syntax_.dater.stamp(is_number ? epoch : value);
  if (!stamp) return false;
  if (is_number) value = object.epoch = std::move(epoch);
  object.time = value.substr(stamp->start, stamp->end - stamp->start);
  object.micros = stamp->micros;
  return true;
}

void Flattener::append_message(const Object& object, std::string& out) const {
  const Field* field = object.chosen[kMessage];
  if (!field) return;
  if (field->quoted) append_unescaped(field->value, out);
  else if (!append_bytes(field->value, out)) out += field->value;
}

void Flattener::append_fields(const Object& object, std::string& out) const {
  Text message_key = object.chosen[kMessage] ? Text(json_.message[object.ranks[kMessage]]) : Text();
  for (const Field& field : object.fields) {
    bool has_role = std::find(object.chosen.begin(), object.chosen.end(), &field) != object.chosen.end();
    if (has_role || field.value.empty() || (!field.quoted && field.value == "null")) continue;
    auto ignores = [&](const auto& rule) { return rule.first == message_key && starts_with(field.key, rule.second); };
    if (std::any_of(json_.ignored.begin(), json_.ignored.end(), ignores)) continue;
    append_path(object.fields, field, out += ' ');
    out += '=';
    if (!field.quoted) {
      out += field.value;
      continue;
    }
    bool quotes = std::any_of(field.value.begin(), field.value.end(), [](char c) { return one_of(c, " \\"); });
    if (quotes) out += '"';
    append_unescaped(field.value, out);
    if (quotes) out += '"';
  }
}

// A message may be the program's own record, in JSON or with a level in its text.
void Flattener::write(Text time, int level, Text message, Text fields) {
  message = trimmed(message);
  if (read(message, inner_)) {
    inner_message_.clear();
    append_message(inner_, inner_message_);
    append_fields(inner_, inner_message_);
    message = trimmed(inner_message_);
    if (time.empty()) time = inner_.time;
    if (inner_.level >= 0) level = inner_.level;
  }
  if (level < 0 && !message.empty()) level = syntax_.levels.of(message, syntax_.dater.stamp(message));
  if (level >= 0) out_.append({'<', static_cast<char>('0' + level), '>'});
  if (!time.empty()) out_.append(time) += '\t';  // a space could make the message's first word a zone
  append_indented(message, out_);
  append_indented(message.empty() ? trimmed(fields) : fields, out_);
  out_ += '\n';
}

void Flattener::write_skipped() {
  if (skipped_.empty()) return;
  std::string message, fields;
  read(std::exchange(skipped_, {}), skipped_object_);
  append_message(skipped_object_, message);
  append_fields(skipped_object_, fields);
  write(skipped_object_.time, skipped_object_.level, message, fields);
}

// Each line of a trace has a stamp of the container's, which must go for it to join its record.
void Flattener::write_output(Output& output) {
  write_skipped();
  Text text = output.text;
  while (ends_with(text, "\n")) text.remove_suffix(1);
  auto stamp = output.time.empty() ? std::nullopt : syntax_.dater.stamp(output.time);
  bool follows = stamp && last_output_ && std::abs(stamp->micros - *last_output_) <= kSameWrite;
  if (follows && (starts_with(text, "\t") || starts_with(text, "  ") || trace_.search(text))) {
    out_.append(text) += '\n';
  } else if (!trimmed(text).empty()) {
    write(output.time, -1, text, output.fields);
  }
  if (stamp) last_output_ = stamp->micros;
  output.text.clear();
}

void Flattener::take_part(size_t stream, Text time, Text text, Text fields, bool complete) {
  Output& output = outputs_[stream];
  if (output.text.empty()) output.time = time, output.fields = fields;
  output.text += text;
  if (complete || output.text.size() > kLongestRecord) write_output(output);
}

// "TIME stdout F text" from a runtime, or "TIME text" from `kubectl logs --timestamps`.
bool Flattener::take_container_line(Text line) {
  size_t end = line.find(' ');
  if (end == Text::npos || end < 20 || line[10] != 'T' || digits_end(line, 0) != 4) return false;
  Text time = line.substr(0, end), rest = line.substr(end + 1);
  bool is_error = starts_with(rest, "stderr ");
  if ((is_error || starts_with(rest, "stdout ")) && rest.size() > 7 && one_of(rest[7], "PF") && word_end(rest, 7) == 8) {
    take_part(is_error, time, rest.substr(std::min<size_t>(9, rest.size())), {}, rest[7] == 'F');
  } else if (end == 30 && time.back() == 'Z') {
    take_part(0, time, rest, {}, true);
  } else {
    return false;
  }
  return true;
}

// `outer_` holds it, and `data` is the piece that it is from.
void Flattener::take_record(Text data) {
  message_.clear();
  fields_.clear();
  append_message(outer_, message_);
  append_fields(outer_, fields_);
  auto is_stream = [](const Field& field) { return field.key == "stream" && (field.value == "stdout" || field.value == "stderr"); };
  auto stream = std::find_if(outer_.fields.begin(), outer_.fields.end(), is_stream);
  if (stream == outer_.fields.end() || outer_.level >= 0 || !outer_.chosen[kMessage]) {
    if (outer_.time.empty()) write_skipped();
    skipped_ = {};
    return write(outer_.time, outer_.level, message_, fields_);
  }
  // Docker marks a part by its lack of a line end, but shippers strip the end from every line.
  bool ended = ends_with(message_, "\n");
  if (!ended && !ends_lines_ && !std::exchange(searched_, true)) ends_lines_ = data.find("\\n\",") != Text::npos;
  ends_lines_ |= ended;
  bool partial = !ended && (ends_lines_ || message_.size() == kDockerPart);
  take_part(stream->value == "stderr", outer_.time, message_, fields_, !partial);
}

Text Flattener::feed(Text data, bool last) {
  out_.clear();
  searched_ = false;
  each_line(data, [&](Text line) {
    if (read(line, outer_)) {
      const Field* message = outer_.chosen[kMessage];
      bool may_wrap = message && !message->value.empty() && (!message->quoted || one_of(message->value[0], "{ \t\\"));
      bool is_settled = !outer_.time.empty() && outer_.level >= 0 && !may_wrap;
      if (is_settled && !(wanted_.has_time(outer_.micros) && wanted_.has_level(outer_.level))) skipped_ = line;
      else take_record(data);
    } else if (!take_container_line(line)) {
      write_skipped();
      out_.append(line) += '\n';
    }
  });
  write_skipped();
  for (Output& output : outputs_) {
    if (last && !output.text.empty()) write_output(output);
  }
  return out_;
}

}  // namespace firsthand
