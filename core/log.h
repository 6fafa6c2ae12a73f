#pragma once

#include <cstdint>
#include <string_view>

namespace muricea {

enum class LogLevel : std::uint8_t { debug, info, warn };

/// Writes to stderr if MURICEA_LOG (default `warn`) lets the level through.
void log_message(LogLevel level, std::string_view message);

}  // namespace muricea
