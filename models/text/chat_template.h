#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace models {

struct Message {
  std::string role;  ///< "system", "user" or "assistant"
  std::string content;
};

/// Writes a conversation as the model in `folder` was trained to read it, up to the start of the
/// assistant's next reply. Returns nothing if the folder has no chat template. Throws a FileError
/// if the template rejects the messages, or needs a part of Jinja that is not supported.
std::optional<std::string> chat_prompt(const std::filesystem::path& folder,
                                       const std::vector<Message>& messages);

}  // namespace models
