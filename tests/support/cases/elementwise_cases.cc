#include "muricea/ops/elementwise.h"
#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/functions.h"

namespace muricea::test {
namespace {

using reference::Sizes;

OpCase case_of(const Function& f, DType dtype, const std::vector<Sizes>& shapes) {
  OpCase made{f.name,
              {},
              [&f](const Exprs& x) { return f.apply(x); },
              [&f](const Arrays& x) { return f.expected(x); },
              {f.ulps_in(dtype), f.scale_at(-2, -2)}};
  for (std::size_t i = 0; i < f.arity(); ++i)
    made.operands.push_back({dtype, shapes[i], Fill::wild});
  return made;
}

}  // namespace

void add_elementwise_cases(std::vector<OpCase>& cases) {
  for (const Function& f : functions()) {
    for (const DType dtype : kAllDtypes) {
      if (f.takes(dtype)) cases.push_back(case_of(f, dtype, {{1003}, {1003}, {1003}}));
    }
  }
  for (const auto& [dtype, real] : {std::pair(c64, f32), {c128, f64}, {f32, f32}, {i8, f32}}) {
    const auto argument = [](const reference::Values& z) { return std::arg(z[0]); };
    const DType result = real;
    cases.push_back(
        {"angle", {{dtype, {1003}}}, BOTH(angle(x[0]), reference::map(result, x, argument)), {4}});
  }
  for (const DType from : kAllDtypes) {
    for (const DType to : kAllDtypes) {
      cases.push_back({"cast",
                       {{from, {1003}, Fill::wild}},
                       [to](const Exprs& x) { return cast(x[0], to); },
                       [to](const Arrays& x) { return reference::cast(x[0], to); }});
    }
  }

  const std::vector<std::vector<Sizes>> broadcasts = {
      {{}, {}, {}},
      {{0, 3}, {3}, {}},
      {{3, 1}, {1, 4}, {}},
      {{37, 64}, {64}, {37, 1}},
      {{67, 129}, {129}, {67, 1}},
      {{5, 1, 7, 1}, {6, 1, 8}, {5, 6, 1, 1}},
      {{2, 1, 2, 1, 2, 1, 2, 1}, {3, 1, 3, 1, 3, 1, 3}, {2, 3}},
      {{70001}, {}, {1}},
  };
  for (const std::vector<Sizes>& shapes : broadcasts) {
    for (const DType dtype : {u8, f32}) cases.push_back(case_of(function("clip"), dtype, shapes));
  }
}

}  // namespace muricea::test
