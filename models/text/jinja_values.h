// What a template's operators and functions do. Its values are JSON's, and one more: `undefined`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "muricea/models/text/json_file.h"

namespace models::jinja {

/// The value of a name or an item that does not exist.
inline Json undefined() { return Json::value_t::discarded; }

bool is_true(const Json& value);
std::string to_text(const Json& value);

/// Applies an operator such as "+" or "in". `and` and `or` are not here, since they are lazy.
Json apply_operator(const std::string& symbol, const Json& a, const Json& b);

/// Returns a field of an object, or an item of a list.
Json item_of(const Json& whole, const Json& key);
/// Returns a list's [start:stop], either of which may be null.
Json slice_of(const Json& list, const Json& start, const Json& stop);

/// Throws if the value is nested very deeply or is very large, as one that a loop wraps or doubles
/// would become.
void require_modest(const Json& value);

struct Arguments {
  std::vector<Json> listed;
  Json named = Json::object();
};

/// Calls a function, a filter ("|trim"), a method (".strip") or a test ("is none"). The last three
/// take their subject as the first argument.
Json call(const std::string& name, const Arguments& arguments);

}  // namespace models::jinja
