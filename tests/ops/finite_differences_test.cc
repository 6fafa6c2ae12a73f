// Every differentiable case of the op list, in f64. For a result y(x) and weights w, the loss
// Re <w, y> is a function of both, so that a linear op has second derivatives too.
#include <algorithm>
#include <cmath>
#include <limits>

#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

// The values of an f64 or a c128 tensor, a complex one as two.
using Parts = std::vector<double>;

constexpr double kStep = 1e-6;
constexpr double kRelativeError = 1e-6;
// What rounding makes of a difference quotient of values near 1.
constexpr double kNoise = 16 * std::numeric_limits<double>::epsilon() / kStep;

bool is_wide(DType dtype) { return dtype == f64 || dtype == c128; }

Parts parts_of(const Tensor& x) {
  const Tensor host = copy_to(x, Device::cpu());
  const auto* first = static_cast<const double*>(host.data());
  return {first, first + host.shape().count() * (x.dtype() == c128 ? 2 : 1)};
}

Tensor tensor_like(const Expr& x, const Parts& parts) {
  const Tensor made = tensor(x.dtype(), x.shape());
  std::ranges::copy(parts, static_cast<double*>(made.data()));
  return made;
}

std::set<std::string> differentiable_names() {
  std::set<std::string> names;
  for (const OpCase& each : op_cases()) {
    if (widened_operands(each)) names.insert(each.name);
  }
  return names;
}

// Evenly spaced and shuffled, so that no step reorders two. Their sizes, 0.2 to 1.4, keep clear of
// most poles. With a `centre` they are within 0.4 of that instead.
Parts spread_out(const Expr& x, std::optional<double> centre, std::mt19937_64& random) {
  Parts values(x.shape().count());
  const double offset = std::ldexp(static_cast<double>(random()), -64);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double t = 2 * (static_cast<double>(i) + offset) / static_cast<double>(values.size()) - 1;
    values[i] = centre ? *centre + 0.4 * t : std::copysign(0.2, t) + 1.2 * t;
    std::swap(values[i], values[random() % (i + 1)]);
  }
  return values;
}

// The graph of one case, at one point.
class Trial {
 public:
  struct Results {
    /// For each of the operands that vary, and last for the weights, whose gradient is y.
    std::vector<Parts> gradients;
    /// The Hessian times the directions.
    std::vector<Parts> curvatures;
  };

  Trial(const OpCase& each, std::vector<Operand> operands) : operands_(std::move(operands)) {
    inputs_ = inputs_for(operands_);
    const Expr y = each.build(inputs_);
    operands_.push_back({y.dtype(), {y.shape().begin(), y.shape().end()}});
    inputs_.push_back(input("w", y.dtype(), y.shape()));
    Exprs varying;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_wide(inputs_[i].dtype())) continue;
      varying_.push_back(i);
      varying.push_back(inputs_[i]);
    }
    outputs_ = vjp({y}, varying, {inputs_.back()});
    outputs_.back() = y;
    Exprs directions;
    for (const Expr& x : varying) directions.push_back(input("v", x.dtype(), x.shape()));
    std::ranges::copy(vjp(outputs_, varying, directions), std::back_inserter(outputs_));
    inputs_.insert(inputs_.end(), directions.begin(), directions.end());
  }

  Graph graph() const { return {inputs_, outputs_}; }
  std::size_t count() const { return varying_.size(); }
  Parts weights() const { return parts_of(point_[varying_.back()]); }
  Parts direction(std::size_t k) const { return parts_of(point_[operands_.size() + k]); }

  void choose_point(std::optional<double> centre, std::mt19937_64& random) {
    point_.clear();
    for (const Expr& x : inputs_) {
      const Fill fill = point_.size() < operands_.size() ? operands_[point_.size()].fill : Fill{};
      const reference::Sizes shape(x.shape().begin(), x.shape().end());
      point_.push_back(x.dtype() == f64 && fill != Fill::near_one
                           ? tensor_like(x, spread_out(x, centre, random))
                           : to_tensor(random_array(x.dtype(), shape, fill, random)));
    }
  }

  /// After a step along the directions from `first` up to `last`.
  Results at(const Machine& machine, double step, std::size_t first, std::size_t last) const {
    std::vector<Tensor> moved = point_;
    for (std::size_t k = first; k < last; ++k) {
      Parts parts = parts_of(point_[varying_[k]]);
      std::ranges::transform(parts, direction(k), parts.begin(),
                             [step](double x, double v) { return x + step * v; });
      moved[varying_[k]] = tensor_like(inputs_[varying_[k]], parts);
    }
    Results results;
    for (const Tensor& output : machine.run(moved)) {
      (results.gradients.size() < count() ? results.gradients : results.curvatures)
          .push_back(parts_of(output));
    }
    return results;
  }

 private:
  std::vector<Operand> operands_;
  std::vector<std::size_t> varying_;
  Exprs inputs_;
  Exprs outputs_;
  std::vector<Tensor> point_;
};

// Along operand k's direction, the loss changes as its gradient says.
void expect_first_order(const Trial& trial, const Machine& machine, const Parts& gradient,
                        std::size_t k) {
  const Parts after = trial.at(machine, kStep, k, k + 1).gradients.back();
  const Parts before = trial.at(machine, -kStep, k, k + 1).gradients.back();
  const Parts weights = trial.weights();
  const Parts direction = trial.direction(k);
  long double measured = 0;
  long double predicted = 0;
  double squared_tolerance = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    measured += weights[i] * (after[i] - before[i]) / (2 * kStep);
    squared_tolerance += std::pow(kNoise * weights[i] * after[i], 2);
  }
  for (std::size_t i = 0; i < direction.size(); ++i) {
    predicted += gradient[i] * direction[i];
    squared_tolerance += std::pow(kRelativeError * gradient[i] * direction[i], 2);
  }
  EXPECT_NEAR(static_cast<double>(predicted - measured), 0, std::sqrt(squared_tolerance))
      << "first order, operand " << k;
}

// Along all directions at once, each element of each gradient changes as the Hessian says.
void expect_second_order(const Trial& trial, const Machine& machine,
                         const std::vector<Parts>& curvatures) {
  const std::vector<Parts> after = trial.at(machine, kStep, 0, trial.count()).gradients;
  const std::vector<Parts> before = trial.at(machine, -kStep, 0, trial.count()).gradients;
  for (std::size_t k = 0; k < trial.count(); ++k) {
    double typical = 0;
    for (const double value : after[k]) typical += std::abs(value);
    typical /= static_cast<double>(after[k].size());
    for (std::size_t i = 0; i < after[k].size(); ++i) {
      const double measured = (after[k][i] - before[k][i]) / (2 * kStep);
      const double size = std::abs(measured) + std::abs(after[k][i]) + typical;
      ASSERT_NEAR(curvatures[k][i], measured, kRelativeError * size + kNoise)
          << "second order, operand " << k << ", element " << i;
    }
  }
}

using FiniteDifferences = OnTargetsByName;

TEST_P(FiniteDifferences, AgreeWithTheFirstAndSecondDerivatives) {
  int number = 0;
  for (const OpCase& each : op_cases()) {
    if (each.name != name()) continue;
    std::mt19937_64 random(++number);
    const auto operands = widened_operands(each);
    if (!operands) continue;
    SCOPED_TRACE("case " + std::to_string(number) + ": " + describe(*operands));
    Trial trial(each, *operands);
    const Machine compiled = machine(trial.graph());
    const auto is_finite = [](double x) { return std::isfinite(x); };
    // acosh starts at 1, and the gamma functions have a pole at -1. Every other function that is
    // not defined everywhere is so from 0.1 to 0.9.
    const bool is_special = name() == "acosh" || name().ends_with("gamma");
    trial.choose_point(is_special ? std::optional(1.5) : std::nullopt, random);
    if (!std::ranges::all_of(trial.at(compiled, 0, 0, 0).gradients.back(), is_finite)) {
      trial.choose_point(0.5, random);
    }
    // The mean of nothing is NaN everywhere.
    if (reference::count(operands->at(0).shape) == 0 && trial.count() == 2) continue;
    const Trial::Results here = trial.at(compiled, 0, 0, 0);
    for (std::size_t k = 0; k + 1 < trial.count(); ++k) {
      expect_first_order(trial, compiled, here.gradients[k], k);
    }
    expect_second_order(trial, compiled, here.curvatures);
  }
}

INSTANTIATE_TEST_SUITE_P(, FiniteDifferences,
                         testing::Combine(testing::Values(Target::cpu, Target::fake_gpu,
                                                          Target::cuda),
                                          testing::ValuesIn(differentiable_names())),
                         OnTargetsByName::label);

}  // namespace
}  // namespace muricea::test
