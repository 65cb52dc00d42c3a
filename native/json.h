// Splits a line that is one JSON object into its fields. It copies nothing, and checks only structure.
#pragma once

#include <string>
#include <vector>

#include "text.h"

namespace firsthand {

struct Field {
  Text key, value;  // as they are written, without quotes
  bool quoted;
  int parent;  // the index of the object that holds it, or -1. Such an object has no value
};

// False if `line` is anything else. Objects are opened to a depth of four, and arrays are not.
bool read_fields(Text line, std::vector<Field>& fields);

inline bool is_object(const Field& field) { return !field.quoted && field.value.empty(); }

// Appends a field's key after those of its parents: "log.level".
void append_path(const std::vector<Field>& fields, const Field& field, std::string& out);

// Appends what a JSON string stands for, without NUL and CR.
void append_unescaped(Text text, std::string& out);

}  // namespace firsthand
