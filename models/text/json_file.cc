#include "muricea/models/text/json_file.h"

#include <muricea/muricea.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

namespace models {

std::string read_whole_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    throw muricea::FileError("cannot read " + path.string() + ": " +
                             std::generic_category().message(file ? EISDIR : errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void read_json(const std::filesystem::path& path, const std::function<void(const Json&)>& use) {
  // Printing and comparing values recurse.
  constexpr int kMostDepth = 64;
  const std::string text = read_whole_file(path);
  try {
    use(Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > kMostDepth) throw muricea::FileError("it is nested too deeply");
      return true;
    }));
  } catch (const Json::exception& error) {
    throw muricea::FileError(path.string() + ": " + error.what());
  } catch (const muricea::FileError& error) {
    throw muricea::FileError(path.string() + ": " + error.what());
  }
}

const Json& field(const Json& object, const std::string& key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

void refuse_setting(const std::string& key, const Json& value) {
  throw muricea::FileError(key + " " + value.dump() + " is not supported");
}

void require_setting(const Json& object, const std::string& key, const Json& supported) {
  const Json& value = field(object, key);
  if (!value.is_null() && value != supported) refuse_setting(key, value);
}

}  // namespace models
