#include "muricea/backends/cuda/attention/change_source.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/backends/cuda/codegen/step_source.h"
#include "muricea/kernels/cuda/forms.h"

namespace muricea::cuda {
namespace {

bool applies_one_of(const Step& step, std::initializer_list<Opcode> opcodes) {
  const auto* apply = step.as<step::Apply>();
  return apply != nullptr && std::ranges::count(opcodes, apply->opcode) > 0;
}

// Products of such factors neither overflow, nor magnify an error of rounding much.
bool is_moderate(double factor) {
  return std::abs(factor) >= 0x1p-12 && std::abs(factor) <= 0x1p12;
}

std::optional<double> constant_in(const Step& step) {
  const auto* constant = step.as<step::Constant>();
  if (constant == nullptr || kind_of(step.dtype) != Kind::floating) return std::nullopt;
  return constant->value.as<double>();
}

bool is_extreme_constant(const Step& step) { return !is_moderate(constant_in(step).value_or(1)); }

// Whether a change to the last bits of that argument can only change the step's value a little.
// That rules out a jump, and the edge of a domain.
bool tolerates_rounding(const Fused& fused, const Step& step, std::size_t argument) {
  using enum Opcode;
  if (kind_of(step.dtype) != Kind::floating) return applies_one_of(step, {isnan});
  if (applies_one_of(step, {multiply, divide})) {
    const auto is_extreme = [&](int i) { return is_extreme_constant(fused.steps[i]); };
    return std::ranges::none_of(step.arguments, is_extreme) &&
           (argument == 0 || applies_one_of(step, {multiply}));
  }
  return step.is<step::Cast>() ||
         applies_one_of(step, {neg,  abs, square,   cube,    exp,     exp2,    expm1,
                               sin,  cos, atan,     tanh,    erf,     sigmoid, softplus,
                               relu, add, subtract, maximum, minimum, where,   clip});
}

// Finds the steps that need their exact values. What only the slope needs has no say in the others,
// or a backward pass would find other scores than the forward pass did.
std::vector<bool> exact_steps(const Attention::Change& change) {
  const Fused& fused = change.steps;
  std::vector<bool> is_exact(fused.steps.size());
  for (int i = static_cast<int>(fused.steps.size()) - 1; i >= 0; --i) {
    const Step& step = fused.steps[i];
    for (std::size_t k = 0; k < step.arguments.size(); ++k) {
      if (i > change.changed && step.arguments[k] <= change.changed) continue;
      if (is_exact[i] || !tolerates_rounding(fused, step, k)) is_exact[step.arguments[k]] = true;
    }
  }
  return is_exact;
}

class ChangePrinter {
 public:
  ChangePrinter(const Attention& attention, const Attention::Change& change, const Tiled& tiled,
                const Arguments& arguments, const AttentionTiles& tiles)
      : attention_(attention),
        change_(change),
        steps_(tiled.fused.steps),
        source_(tiled, arguments),
        tiles_(tiles),
        is_exact_(exact_steps(change)) {
    forms_.reserve(steps_.size());
    for (int i = 0; i < std::ssize(steps_); ++i) forms_.push_back(forms_of(i));
  }

  void print(Code& code) const {
    code.line("template <class Points>");
    code.open("__device__ auto for_rows(const Points& tile) const");
    for (const std::string& line : hoisted_) code.line(line);
    code.open("return [=, this](const Points& tile, const Fragment<f32, 4>& sums)");
    for (const std::string& line : in_loop_) code.line(line);
    const Forms& changed = forms_[change_.changed];
    std::vector<Term> results = {changed.value};
    if (change_.slope) results.push_back(forms_[*change_.slope].value);
    const std::optional<Unfinished>& x = changed.unfinished;
    code.line(x ? format("return Changed({}).times({});", x->rest.text, x->scale.text)
                : format("return Changed({});", listed(results).text));
    code.close(";");
    code.close();
  }

 private:
  /// An expression for a fragment, and whether it can be computed before the loop.
  struct Term {
    std::string text;
    bool is_hoisted;
  };
  /// A number that is `start` in a thread's first column, and grows by `rate` with each further.
  struct Ramp {
    Term start;
    int rate;
  };
  /// The factor is the same throughout a head.
  struct Product {
    Term factor;
    Term rest;
    bool has_positive_factor = false;
    /// Whether `rest` is a converted integer.
    bool counts = false;
  };
  /// The value scale · rest, which a softmax can finish.
  struct Unfinished {
    Term scale;
    Term rest;
  };
  /// The ways to get a step's value. All are printed, and the compiler drops those that are unused.
  struct Forms {
    Term value = {};
    bool varies_by_row = false;
    bool varies_by_column = false;
    std::optional<Product> product = {};
    std::optional<Unfinished> unfinished = {};
    std::optional<Ramp> ramp = {};
    /// An integer as an f32.
    std::optional<Term> as_float = {};

    bool is_same_in_a_head() const { return !varies_by_row && !varies_by_column; }
  };

  Term define(const Term& term) {
    const std::string name = format("v{}", hoisted_.size() + in_loop_.size());
    (term.is_hoisted ? hoisted_ : in_loop_)
        .push_back(format("const auto {} = {};", name, term.text));
    return {name, term.is_hoisted};
  }

  static Term number_term(int number) { return {format("Fragment<f32, 1>{{{}}}", number), true}; }
  static Term distances() { return {"tile.distances()", false}; }

  static Term listed(std::span<const Term> terms) {
    return {join(terms, ", ", [](const Term& term) { return term.text; }),
            std::ranges::all_of(terms, &Term::is_hoisted)};
  }

  // Applies a formula in the f32 values a, b and c.
  Term mapped(std::string_view formula, const std::vector<Term>& operands) {
    char name = 'a';
    const auto parameter = [&](const Term&) { return format("f32 {}", name++); };
    const Term all = listed(operands);
    return define({format("map<f32>([]({}) {{ return {}; }}, {})", join(operands, ", ", parameter),
                          formula, all.text),
                   all.is_hoisted});
  }

  Term converted(const Term& integers) {
    return define({format("map<f32>([](auto a) {{ return f32(a); }}, {})", integers.text),
                   integers.is_hoisted});
  }

  // Computes a step as any other kernel would.
  Term plain(int i, const std::vector<Term>& operands) {
    const Term all = listed(operands);
    return define({source_.value(i, {"tile"}, all.text), all.is_hoisted});
  }

  const Forms& argument(int i, std::size_t number) const {
    return forms_[steps_[i].arguments[number]];
  }

  Forms forms_of(int i) {
    const Step& step = steps_[i];
    if (step.is<step::Result>()) return scores(i);
    if (step.is<step::Load>() || step.is<step::Index>()) return located(i);
    Forms forms;
    std::vector<Term> operands;
    operands.reserve(step.arguments.size());
    for (const int each : step.arguments) {
      forms.varies_by_row |= forms_[each].varies_by_row;
      forms.varies_by_column |= forms_[each].varies_by_column;
      operands.push_back(forms_[each].value);
    }
    std::optional<Term> quick;
    if (!is_exact_[i] && !forms.is_same_in_a_head()) {
      forms.product = product_for(i);
      quick = forms.product ? mapped("a * b", {forms.product->factor, forms.product->rest})
                            : quick_form(i, operands);
      forms.unfinished = forms.product ? unfinished(*forms.product) : unfinished_for(i);
    }
    forms.value = quick ? *quick : plain(i, operands);
    if (forms.varies_by_column) forms.ramp = ramp_for(i);
    forms.as_float = float_for(i, forms);
    return forms;
  }

  Forms scores(int i) {
    const Product product = {define({"tile.scale()", true}), {"sums", false}, attention_.scale > 0};
    Forms forms = {mapped("a * b", {product.factor, product.rest}), true, true};
    if (is_exact_[i] || !is_moderate(attention_.scale)) return forms;
    forms.product = product;
    forms.unfinished = unfinished(product);
    return forms;
  }

  Forms located(int i) {
    const Step& step = steps_[i];
    const auto& strides = step.map.strides;
    const bool owns_keys = tiles_.owns_keys();
    const std::int64_t down = strides[owns_keys ? Attention::last_axis : Attention::position_axis];
    const std::int64_t along = strides[owns_keys ? Attention::position_axis : Attention::last_axis];
    // The members of a group take turns in the own rows, or in the tiles that stream past the keys.
    const bool by_member = strides[Attention::group_axis] != 0;
    const std::string points = format("tile.template varying<{}, Stride::{}>()",
                                      down != 0 || (by_member && tiles_.interleaved > 1),
                                      along == 0   ? "none"
                                      : along == 1 ? "one"
                                                   : "any");
    const std::string value = step.is<step::Load>() ? format("{}.template load<{}>({})", points,
                                                             step.dtype, source_.access(i))
                                                    : source_.value(i, {points}, "");
    Forms forms = {define({value, along == 0 && !(by_member && owns_keys)}), down != 0, along != 0};
    if (step.is<step::Index>() && along == 1)
      forms.ramp = {define({source_.value(i, {points + ".first_column()"}, ""), false}), 1};
    forms.as_float = float_for(i, forms);
    return forms;
  }

  std::optional<Product> product_for(int i) {
    const Step& step = steps_[i];
    if (step.is<step::Cast>() && step.dtype == f32) return product_of_integers(argument(i, 0));
    const bool divides = applies_one_of(step, {Opcode::divide});
    if (step.dtype != f32 || (!divides && !applies_one_of(step, {Opcode::multiply})))
      return std::nullopt;
    const std::size_t number = divides || argument(i, 1).is_same_in_a_head() ? 1 : 0;
    if (!argument(i, number).is_same_in_a_head() ||
        is_extreme_constant(steps_[step.arguments[number]])) {
      return std::nullopt;
    }
    Term factor = argument(i, number).value;
    if (divides) factor = mapped("1 / a", {factor});
    const Forms& other = argument(i, 1 - number);
    Product product = other.product.value_or(Product{number_term(1), other.value, true});
    product.factor = mapped("a * b", {product.factor, factor});
    product.has_positive_factor &= constant_in(steps_[step.arguments[number]]).value_or(0) > 0;
    return product;
  }

  static std::optional<Product> product_of_integers(const Forms& integers) {
    if (!integers.as_float) return std::nullopt;
    return Product{.factor = number_term(1), .rest = *integers.as_float, .counts = true};
  }

  std::optional<Unfinished> unfinished(const Product& product) const {
    if (!product.has_positive_factor || tiles_.pass != AttentionPass::forward ||
        !is_half(attention_.dtype))
      return std::nullopt;
    return Unfinished{product.factor, product.rest};
  }

  // A mask, or a bias that is a multiple of some positions, moves inside the scale. Any other bias
  // might overflow there.
  std::optional<Unfinished> unfinished_for(int i) {
    const Step& step = steps_[i];
    if (step.dtype != f32) return std::nullopt;
    if (applies_one_of(step, {Opcode::where})) {
      const std::size_t kept = argument(i, 1).unfinished ? 1 : 2;
      std::optional<Unfinished> x = argument(i, kept).unfinished;
      if (!x || constant_in(steps_[step.arguments[3 - kept]]) != -HUGE_VAL) return std::nullopt;
      std::vector<Term> operands = {argument(i, 0).value, argument(i, 1).value,
                                    argument(i, 2).value};
      operands[kept] = x->rest;
      x->rest = plain(i, operands);
      return x;
    }
    const bool adds = applies_one_of(step, {Opcode::add});
    if (!adds && !applies_one_of(step, {Opcode::subtract})) return std::nullopt;
    const std::size_t own = adds && !argument(i, 0).unfinished ? 1 : 0;
    const std::optional<Unfinished>& x = argument(i, own).unfinished;
    const std::optional<Product>& bias = argument(i, 1 - own).product;
    if (!x || !bias || !bias->counts) return std::nullopt;
    const Term factor = mapped(adds ? "a / b" : "-a / b", {bias->factor, x->scale});
    return Unfinished{x->scale, mapped("fmaf(a, b, c)", {factor, bias->rest, x->rest})};
  }

  std::optional<Term> quick_form(int i, const std::vector<Term>& operands) {
    using enum Opcode;
    const Step& step = steps_[i];
    if (step.is<step::Cast>() && is_half(step.dtype)) {
      if (const std::optional<Term>& value = argument(i, 0).as_float)
        return define({StepSource::narrowed(value->text, step.dtype), value->is_hoisted});
    }
    if (step.dtype != f32) return std::nullopt;
    if (applies_one_of(step, {add, subtract})) {
      const std::string_view sign = applies_one_of(step, {add}) ? "" : "-";
      if (const std::optional<Product>& first = argument(i, 0).product)
        return mapped(format("fmaf(a, b, {}c)", sign), {first->factor, first->rest, operands[1]});
      if (const std::optional<Product>& second = argument(i, 1).product)
        return mapped(format("fmaf({}a, b, c)", sign), {second->factor, second->rest, operands[0]});
    }
    if (!is_half(attention_.dtype) ||
        !applies_one_of(step, {tanh, sigmoid, exp, log, sqrt, reciprocal, divide})) {
      return std::nullopt;
    }
    return mapped(format("quick::{}({})", name_of(step.as<step::Apply>()->opcode),
                         operands.size() == 1 ? "a" : "a, b"),
                  operands);
  }

  static bool counts(const Step& step) { return step.dtype == i32 || step.dtype == i64; }

  std::optional<Ramp> ramp_for(int i) {
    using enum Opcode;
    const Step& step = steps_[i];
    if (!counts(step) || !(step.is<step::Cast>() || applies_one_of(step, {add, subtract, neg})))
      return std::nullopt;
    std::vector<Term> starts;
    starts.reserve(step.arguments.size());
    int rate = 0;
    for (const int each : step.arguments) {
      const Forms& forms = forms_[each];
      if (forms.varies_by_column && !forms.ramp) return std::nullopt;
      const Ramp ramp = forms.ramp.value_or(Ramp{forms.value, 0});
      const bool is_subtracted = applies_one_of(step, {subtract}) && !starts.empty();
      rate += is_subtracted || applies_one_of(step, {neg}) ? -ramp.rate : ramp.rate;
      starts.push_back(ramp.start);
    }
    if (std::abs(rate) > 1) return std::nullopt;
    return Ramp{plain(i, starts), rate};
  }

  // Up to 2²⁴ these are exact.
  std::optional<Term> float_for(int i, const Forms& forms) {
    using enum Opcode;
    const Step& step = steps_[i];
    if (!counts(step)) return std::nullopt;
    if (forms.ramp) {
      return mapped(format("a + {} * b", forms.ramp->rate),
                    {converted(forms.ramp->start), distances()});
    }
    if (!forms.varies_by_column || !applies_one_of(step, {abs, neg, relu, maximum, minimum, clip}))
      return converted(forms.value);
    std::vector<Term> operands;
    operands.reserve(step.arguments.size());
    for (const int each : step.arguments) operands.push_back(forms_[each].as_float.value());
    return mapped(form(step.as<step::Apply>()->opcode), operands);
  }

  const Attention& attention_;
  const Attention::Change& change_;
  const std::vector<Step>& steps_;
  StepSource source_;
  const AttentionTiles& tiles_;
  std::vector<bool> is_exact_;
  std::vector<Forms> forms_;
  std::vector<std::string> hoisted_;
  std::vector<std::string> in_loop_;
};

}  // namespace

std::string change_source(const Attention& attention, const Attention::Change& change,
                          const Tiled& tiled, const Arguments& arguments,
                          const AttentionTiles& tiles) {
  Code code;
  code.open("struct Change");
  code.line(format("using Index = {};", tiled.tiling.wide_indices ? i64 : i32));
  code.line(format("static constexpr bool kHasSlope = {};", change.slope.has_value()));
  code.line(
      format("Arguments<5, {}, {}> args;\n", arguments.access_count(), arguments.word_count()));
  ChangePrinter(attention, change, tiled, arguments, tiles).print(code);
  code.close(";");
  return code.text();
}

}  // namespace muricea::cuda
