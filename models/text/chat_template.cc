#include "muricea/models/text/chat_template.h"

#include <muricea/muricea.h>

#include "muricea/models/text/jinja.h"
#include "muricea/models/text/json_file.h"

namespace models {
namespace {

// A model may list several templates, such as one for calling tools.
std::optional<std::string> default_template(const Json& templates) {
  if (templates.is_string()) return templates.get<std::string>();
  for (const Json& each : templates) {
    if (each.at("name") == "default") return each.at("template").get<std::string>();
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> chat_prompt(const std::filesystem::path& folder,
                                       const std::vector<Message>& messages) {
  Json variables = {{"add_generation_prompt", true},
                    {"messages", Json::array()},
                    {"tools", nullptr},
                    {"documents", nullptr}};
  for (const auto& [role, content] : messages)
    variables["messages"].push_back({{"role", role}, {"content", content}});

  std::optional<std::string> source;
  if (const auto file = folder / "tokenizer_config.json"; std::filesystem::exists(file)) {
    read_json(file, [&](const Json& settings) {
      source = default_template(field(settings, "chat_template"));
      for (const char* key : {"bos_token", "eos_token", "unk_token", "pad_token"}) {
        const Json& token = field(settings, key);
        if (!token.is_null()) variables[key] = token.is_object() ? token.at("content") : token;
      }
    });
  }
  if (const auto file = folder / "chat_template.jinja"; std::filesystem::exists(file))
    source = read_whole_file(file);
  if (!source) return std::nullopt;
  try {
    return jinja::render(*source, variables);
  } catch (const std::runtime_error& error) {
    throw muricea::FileError("the chat template of " + folder.string() + ": " + error.what());
  }
}

}  // namespace models
