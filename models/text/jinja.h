// The part of the template language Jinja that chat templates use.
#pragma once

#include <string>
#include <string_view>

#include "muricea/models/text/json_file.h"

namespace models::jinja {

/// Renders a template as transformers does, with `trim_blocks` and `lstrip_blocks`. It knows `if`,
/// `for` and `set`, the operators, and the functions of jinja_values.cc. It throws a FileError that
/// names any other statement, and any other function once that is called.
std::string render(std::string_view source, const Json& variables);

}  // namespace models::jinja
