// Rewrites JSON records and containers' lines as plain ones: "<3>TIME\tmessage key=value".
#pragma once

#include "json.h"
#include "logs.h"

namespace firsthand {

// Mirrors firsthand.engine.plan.JsonSyntax.
struct JsonSyntax {
  std::vector<std::string> time, level, message;
  std::vector<std::pair<std::string, int>> levels;
  std::vector<std::pair<std::string, std::string>> ignored;
};

// Takes a log in pieces of whole lines. For one thread at a time.
class Flattener {
 public:
  // It may leave out records that `wanted` would not keep.
  Flattener(LogSyntax syntax, Pattern trace, JsonSyntax json, Wanted wanted);

  // The answer lasts until the next call.
  Text feed(Text data, bool last);

 private:
  enum Role { kTime, kLevel, kMessage, kRoles };
  struct Key {
    std::string path;
    Role role;
    size_t rank;
  };
  // A JSON record, and the fields that have a role.
  struct Object {
    std::vector<Field> fields;
    std::array<const Field*, kRoles> chosen;
    std::array<size_t, kRoles> ranks;
    std::string epoch;
    Text time;
    int64_t micros;
    int level;
  };
  // A container's line, whose parts are joined here.
  struct Output {
    std::string time, text, fields;
  };

  bool read(Text line, Object& object);
  bool fill(Role role, const Field& field, Object& object);
  void append_message(const Object& object, std::string& out) const;
  void append_fields(const Object& object, std::string& out) const;
  bool take_container_line(Text line);
  void take_record(Text data);
  void take_part(size_t stream, Text time, Text text, Text fields, bool complete);
  void write_output(Output& output);
  void write_skipped();
  void write(Text time, int level, Text message, Text fields);

  LogSyntax syntax_;
  Matcher trace_;
  JsonSyntax json_;
  Wanted wanted_;
  std::array<std::vector<Key>, 256> keys_;  // by a hash of their last part
  std::array<decltype(JsonSyntax::levels), 256> levels_;
  Object outer_, inner_, skipped_object_;
  std::array<Output, 2> outputs_;  // stdout and stderr
  std::optional<int64_t> last_output_;
  Text skipped_;  // the last record that was left out, which the lines below it may belong to
  bool ends_lines_ = false, searched_ = false;
  std::string out_, path_, message_, fields_, inner_message_;
};

}  // namespace firsthand
