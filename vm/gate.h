// Gates let a Recording repeat or skip some of its launches, so that a loop need not wait for the
// host. They nest like brackets, and the launches between them run one after another:
//
//     begin_while … end_while        repeated for as long as the latest gate says to go on
//     begin_if … [begin_else …] end_if
//
// The gates that begin a loop or a branch, or end a loop, are tiny kernels. Their input is the
// loop's count or condition, or null for a count of `most_steps`. Their output is its GateRecord.
#pragma once

#include <cstdint>
#include <optional>

namespace muricea {

struct GateRecord {
  /// The steps that have been taken, and the row of the stacks for the next.
  std::int64_t step;
  std::int64_t row;
  /// `step` modulo `Gate::sets`.
  std::int64_t set;
  std::int64_t has_stopped;
};

struct Gate {
  enum class Role : std::uint8_t { begin_while, end_while, begin_if, begin_else, end_if };
  Role role;
  /// The steps that were launched since the loop's previous gate. The gate counts them up to the
  /// first after which the loop should stop. If it is 0, the gate starts the record.
  int steps = 0;

  /// A count is clamped to this. A condition that outlasts it fails `limit_check`, and a condition
  /// also stops holding once the run has a fault.
  std::int64_t most_steps = 0;
  std::optional<int> limit_check = {};
  bool backwards = false;
  /// The states go round this many sets of buffers.
  int sets = 1;
  /// The bytes from the condition in one set to that in the next, or 0 if the input is a count.
  std::int64_t condition_pitch = 0;

  bool begins() const { return role == Role::begin_while || role == Role::begin_if; }
  bool is_a_kernel() const { return role != Role::begin_else && role != Role::end_if; }
};

}  // namespace muricea
