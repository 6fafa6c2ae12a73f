#include "muricea/distributed/mpi.h"

#include <exception>
#include <span>
#include <string>

#include "muricea/distributed/session.h"

namespace muricea::mpi {
namespace {

using detail::Session;

std::string text_of(const Expr& x) { return to_string(TensorType{x.dtype(), x.shape()}); }

// Starts the custom op for a collective. An empty tensor has nothing to exchange, so its op has no
// effects.
CustomOp collective(std::string name, const Expr& x) {
  return {.name = std::move(name),
          .shape_rule = [](const std::vector<TensorType>& types) { return types[0]; },
          .has_effects = x.shape().count() > 0};
}

// The dtype in which MPI adds. MPI has no 16-bit floats, and its sums of narrow integers would not
// wrap as a cast does.
DType summed_in(DType dtype) {
  if (dtype == f16 || dtype == bf16) return f32;
  if (dtype == u32 || dtype == u64) return i64;
  return size_of(dtype) < size_of(i32) ? i32 : dtype;
}

// NOLINTNEXTLINE(misc-no-recursion): the derivative is called later, by `grad`
Expr sum_over(const std::shared_ptr<Session>& session, const Expr& x) {
  CustomOp op = collective("all_reduce", x);
  op.cpu = [session, what = "op " + std::to_string(session->next_number()) + ", all_reduce of " +
                            text_of(x)](const std::vector<Tensor>& operands, const Tensor& result) {
    session->sum(what, operands[0], result);
  };
  const Derivative derivative = [session](const auto&, const Expr&, const Expr& g) {
    return std::vector{sum_over(session, g)};
  };
  return cast(custom(op, {cast(x, summed_in(x.dtype()))}, derivative), x.dtype());
}

void average_bucket(const World& world, std::span<const Expr> bucket, std::vector<Expr>& means) {
  std::vector<Expr> flat;
  for (const Expr& x : bucket)
    flat.push_back(cast(reshape(x, {x.shape().count()}), summed_in(x.dtype())));
  const Expr total = world.all_reduce(concat(flat, 0));
  std::int64_t start = 0;
  for (const Expr& x : bucket) {
    const Expr part =
        reshape(slice(total, 0, start, start + x.shape().count()), x.shape()) / world.size();
    means.push_back(x.dtype() == f16 || x.dtype() == bf16 ? cast(part, x.dtype()) : part);
    start += x.shape().count();
  }
}

}  // namespace

World::World(const WorldOptions& options)
    : session_(std::make_shared<Session>(options.timeout_seconds)),
      exceptions_at_start_(std::uncaught_exceptions()) {}

World::~World() {
  session_->leave(/*has_failed=*/std::uncaught_exceptions() > exceptions_at_start_);
}

int World::rank() const { return session_->rank(); }
int World::size() const { return session_->size(); }

Expr World::all_reduce(const Expr& x) const { return sum_over(session_, x); }

Expr World::broadcast(const Expr& x, int root) const {
  if (root < 0 || root >= size()) {
    throw Error("broadcast: " + text_of(x) + ": there is no rank " + std::to_string(root) +
                " among " + std::to_string(size()));
  }
  CustomOp op = collective("broadcast", x);
  op.cpu = [session = session_, root,
            what = "op " + std::to_string(session_->next_number()) + ", broadcast of " +
                   text_of(x) + " from rank " + std::to_string(root)](
               const std::vector<Tensor>& operands, const Tensor& result) {
    session->copy_from(root, what, operands[0], result);
  };
  // Every rank takes part in the sum, though only the root keeps it.
  return custom(op, {x}, [session = session_, root](const auto&, const Expr&, const Expr& g) {
    return std::vector{where(session->rank() == root, sum_over(session, g), 0)};
  });
}

std::vector<Expr> World::average(const std::vector<Expr>& gradients,
                                 std::size_t bucket_bytes) const {
  std::vector<Expr> means;
  std::size_t bytes = 0;
  for (std::size_t end = 1; end <= gradients.size(); ++end) {
    const Expr& last = gradients[end - 1];
    bytes += size_of(last.dtype()) * static_cast<std::size_t>(last.shape().count());
    if (end < gradients.size() && gradients[end].dtype() == last.dtype() && bytes < bucket_bytes)
      continue;
    average_bucket(*this, std::span(gradients).first(end).subspan(means.size()), means);
    bytes = 0;
  }
  return means;
}

void World::synchronize(const std::vector<Variable>& variables, int root) const {
  std::vector<Update> updates;
  updates.reserve(variables.size());
  for (const Variable& variable : variables)
    updates.push_back({variable, broadcast(variable, root)});
  Machine(Graph({}, {}, updates), {.placement = Placement::cpu}).run();
}

}  // namespace muricea::mpi
