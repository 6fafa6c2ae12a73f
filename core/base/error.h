#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace muricea {

/// The base class of every exception that Muricea throws.
struct Error : std::runtime_error {
  /// If there is no memory to copy the message, these constructors throw a MemoryError.
  explicit Error(const char* message);
  explicit Error(const std::string& message);
};

/// Shapes, axes or sizes do not fit the op.
struct ShapeError : Error {
  using Error::Error;
};

/// A dtype or a number does not fit the op.
struct TypeError : Error {
  using Error::Error;
};

/// An index lies outside its axis.
struct IndexError : Error {
  using Error::Error;
};

/// The debugging watch found a NaN or an infinity, or a `while_loop` would pass its `max_steps`.
struct NumericError : Error {
  using Error::Error;
};

/// A file cannot be read or written, or its contents are invalid.
struct FileError : Error {
  using Error::Error;
};

/// A device is missing or has failed, and the work cannot fall back to the CPU.
struct DeviceError : Error {
  using Error::Error;
};

/// There is not enough memory. Muricea throws this, and never a std::bad_alloc.
struct MemoryError : Error {
  using Error::Error;
};

/// A progress callback has asked to stop.
struct Cancelled : Error {
  using Error::Error;
};

/// A bug in Muricea itself. Please report it.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace muricea
#pragma GCC visibility pop
