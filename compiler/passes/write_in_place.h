#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

/// Writes slices into the memory of operand 0, which is then its result's. The other operands are
/// the positions along the axis and the slices, as in a `Patch`. For a Variable a fourth holds the
/// slices that are overwritten, with which a failed run undoes the write. `guard_updates` may add
/// a fifth.
struct Overwrite {
  int axis;
  /// The number of the program's output that it is, or -1 if another Overwrite follows it.
  std::int64_t output;

  static constexpr std::string_view kName = "overwrite";
  static constexpr Traits kTraits = {.form = Form::kernel,
                                     .is_differentiable = false,
                                     .is_unique = true,
                                     .fixes_dtypes = true,
                                     .takes_leading_axes = true};
  static constexpr std::tuple kFields = {Field{"axis", &Overwrite::axis},
                                         Field{"output", &Overwrite::output}};
  static TensorType types(const Signature& in) { in.refuse<Error>("only the compiler makes it"); }
};

/// Makes the next values of a loop's states cost what they write, where they are patches of the
/// states. The first roots are those values. States that take more than `most_bytes` are left out.
///
///     u = dynamic_update_slice(u, 0, i, row)   →   u = overwrite(u, [i], row)
std::vector<Expr> write_states_in_place(std::span<const Expr> roots, std::span<const Expr> states,
                                        std::size_t most_bytes);

/// The same for Variables, whose updates are the last roots.
std::vector<Expr> write_variables_in_place(std::span<const Expr> roots,
                                           std::span<const Expr> variables, std::size_t most_bytes);

/// Whether the updates, which are the last roots, should be written whole over their Variables, by
/// the program's last instruction.
bool is_worth_updating_in_place(std::span<const Expr> roots, std::span<const Expr> variables);

}  // namespace muricea
