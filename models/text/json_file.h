// Reads the settings in a model's folder. Those that are not followed are refused by name, since
// ignoring one would give wrong text and no error.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>

namespace models {

using Json = nlohmann::json;

/// Returns a file's bytes, or throws a FileError.
std::string read_whole_file(const std::filesystem::path& path);

/// Parses a file and calls `use`. Any fault in the contents becomes a FileError with the path.
void read_json(const std::filesystem::path& path, const std::function<void(const Json&)>& use);

/// Returns null if there is no such field, or no object.
const Json& field(const Json& object, const std::string& key);

template <class T>
T value_or(const Json& object, const std::string& key, const T& otherwise) {
  const Json& value = field(object, key);
  return value.is_null() ? otherwise : value.get<T>();
}

[[noreturn]] void refuse_setting(const std::string& key, const Json& value);

/// Refuses the setting unless it is absent, null or `supported`.
void require_setting(const Json& object, const std::string& key, const Json& supported);

}  // namespace models
