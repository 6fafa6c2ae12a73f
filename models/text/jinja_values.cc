#include "muricea/models/text/jinja_values.h"

#include <muricea/muricea.h>

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <map>
#include <sstream>

#include "muricea/models/text/unicode.h"

namespace models::jinja {
namespace {

[[noreturn]] void refuse_use(const std::string& what, const Json& value) {
  throw muricea::FileError(what + " is not supported for the type " +
                           (value.is_discarded() ? "undefined" : value.type_name()));
}

bool is_within(const Json& part, const Json& whole) {
  if (whole.is_string()) return to_text(whole).find(part.get<std::string>()) != std::string::npos;
  if (whole.is_object()) return whole.contains(to_text(part));
  return whole.is_array() && std::find(whole.begin(), whole.end(), part) != whole.end();
}

// The operands have 32 bits, so nothing overflows. Division rounds down, as in Python.
std::int64_t arithmetic(const std::string& symbol, std::int64_t a, std::int64_t b) {
  if (std::max(a, b) > INT32_MAX || std::min(a, b) < INT32_MIN)
    throw muricea::FileError("an integer is too large");
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (b == 0) throw muricea::FileError("it divides by 0");
  const std::int64_t remainder = (a % b + b) % b;
  return symbol == "%" ? remainder : (a - remainder) / b;
}

// Removes Python's white space from one end of a text, or from both.
Json stripped(const Json& text, bool left, bool right) {
  static const Pattern first(R"(\A[\s\x1c-\x1f]+)");
  static const Pattern last(R"((?<![\s\x1c-\x1f])[\s\x1c-\x1f]+\z)");
  const std::string rest = left ? first.replace(to_text(text), "") : to_text(text);
  return right ? last.replace(rest, "") : rest;
}

Json length_of(const Json& value) {
  if (value.is_string()) return characters(value.get_ref<const std::string&>()).size();
  return value.is_structured() ? value.size() : 0;
}

Json as_list(const Json& value) {
  if (!value.is_array()) refuse_use("|list", value);
  return value;
}

Json time_now(const Json& format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts = {};
  std::ostringstream text;
  text << std::put_time(localtime_r(&now, &parts), to_text(format).c_str());
  return text.str();
}

using Function = Json (*)(const Json& x);

const std::map<std::string, Function>& functions_of_one_value() {
  static const std::map<std::string, Function> functions = {
      {"is defined", [](const Json& x) -> Json { return !x.is_discarded(); }},
      {"is undefined", [](const Json& x) -> Json { return x.is_discarded(); }},
      {"is none", [](const Json& x) -> Json { return x.is_null(); }},
      {"is true", [](const Json& x) -> Json { return x.is_boolean() && is_true(x); }},
      {"is false", [](const Json& x) -> Json { return x.is_boolean() && !is_true(x); }},
      {"is string", [](const Json& x) -> Json { return x.is_string(); }},
      {"is mapping", [](const Json& x) -> Json { return x.is_object(); }},
      {"is iterable", [](const Json& x) -> Json { return x.is_structured() || x.is_string(); }},
      {"|length", length_of},
      {"|list", as_list},
      {"|string", [](const Json& x) -> Json { return to_text(x); }},
      {"|trim", [](const Json& x) { return stripped(x, true, true); }},
      {".strip", [](const Json& x) { return stripped(x, true, true); }},
      {".lstrip", [](const Json& x) { return stripped(x, true, false); }},
      {".rstrip", [](const Json& x) { return stripped(x, false, true); }},
      {"strftime_now", time_now},
      {"raise_exception", [](const Json& x) -> Json { throw muricea::FileError(to_text(x)); }}};
  return functions;
}

// The filter (list, field[, test[, operand]]), which keeps the items whose field passes, or fails.
Json selected(const std::vector<Json>& listed, bool wanted) {
  const std::string test = listed.size() > 2 ? "is " + to_text(listed[2]) : "";
  const auto function = functions_of_one_value().find(test);
  const auto passes = [&](const Json& field) {
    if (test.empty()) return is_true(field);
    if (test == "is equalto" && listed.size() == 4) return field == listed[3];
    if (function == functions_of_one_value().end())
      throw muricea::FileError("the test \"" + test + "\" is not supported");
    return is_true(function->second(field));
  };
  Json kept = Json::array();
  for (const Json& item : as_list(listed[0])) {
    if (passes(item_of(item, listed[1])) == wanted) kept.push_back(item);
  }
  return kept;
}

}  // namespace

bool is_true(const Json& value) {
  if (value.is_boolean()) return value;
  return value.is_number() ? value != 0 : length_of(value) != 0;
}

std::string to_text(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_discarded()) return "";
  if (value.is_null()) return "None";
  if (value.is_boolean()) return is_true(value) ? "True" : "False";
  if (!value.is_number_integer()) refuse_use("printing", value);
  return value.dump();
}

Json apply_operator(const std::string& symbol, const Json& a, const Json& b) {
  if (symbol == "~") return to_text(a) + to_text(b);
  if (symbol == "in") return is_within(a, b);
  if (symbol == "==" || symbol == "!=")
    return (a == b || (a.is_discarded() && b.is_discarded())) == (symbol == "==");
  if (symbol == "+" && a.is_string() && b.is_string()) return to_text(a) + to_text(b);
  for (const Json* operand : {&a, &b}) {
    if (!operand->is_number_integer()) refuse_use(symbol, *operand);
  }
  if (symbol == "<" || symbol == ">=") return (a < b) == (symbol == "<");
  if (symbol == ">" || symbol == "<=") return (a > b) == (symbol == ">");
  return arithmetic(symbol, a, b);
}

Json item_of(const Json& whole, const Json& key) {
  if (whole.is_discarded() || (whole.is_string() && key.is_number())) refuse_use("[]", whole);
  if (whole.is_object() && key.is_string() && whole.contains(key)) return whole.at(to_text(key));
  if (!whole.is_array() || !key.is_number_integer()) return undefined();
  const std::int64_t index = key.get<std::int64_t>() + (key < 0 ? std::ssize(whole) : 0);
  return index >= 0 && index < std::ssize(whole) ? whole[index] : undefined();
}

Json slice_of(const Json& list, const Json& start, const Json& stop) {
  if (!list.is_array()) refuse_use("a slice", list);
  const std::int64_t size = std::ssize(list);
  const auto place = [size](const Json& given, std::int64_t otherwise) {
    const std::int64_t index = given.is_null() ? otherwise : given.get<std::int64_t>();
    return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const std::int64_t first = place(start, 0);
  return Json::array_t(list.begin() + first, list.begin() + std::max(first, place(stop, size)));
}

void require_modest(const Json& value) {
  constexpr int kDeepest = 64;
  constexpr std::size_t kMostBytes = 64 << 20;
  std::size_t bytes = 0;
  std::vector<std::pair<const Json*, int>> left = {{&value, 0}};
  while (!left.empty()) {
    const auto [part, depth] = left.back();
    left.pop_back();
    bytes += sizeof(Json) + (part->is_string() ? part->get_ref<const std::string&>().size() : 0);
    if (depth > kDeepest || bytes > kMostBytes) throw muricea::FileError("a value is too large");
    if (!part->is_structured()) continue;
    for (const Json& item : *part) left.emplace_back(&item, depth + 1);
  }
}

Json call(const std::string& name, const Arguments& arguments) {
  const auto& [listed, named] = arguments;
  if (name == "namespace" && listed.empty()) return named;
  const auto function = functions_of_one_value().find(name);
  if (named.empty() && listed.size() == 1 && function != functions_of_one_value().end())
    return function->second(listed[0]);
  if (named.empty() && listed.size() >= 2 && (name == "|selectattr" || name == "|rejectattr"))
    return selected(listed, name == "|selectattr");
  if (named.empty() && listed.size() == 2) {
    if (name == "|default") return listed[listed[0].is_discarded() ? 1 : 0];
    if (name == ".startswith") return to_text(listed[0]).starts_with(to_text(listed[1]));
    if (name == ".endswith") return to_text(listed[0]).ends_with(to_text(listed[1]));
  }
  throw muricea::FileError("this call of \"" + name + "\" is not supported");
}

}  // namespace models::jinja
