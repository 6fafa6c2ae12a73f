// Cases for the ops of ops/arrays/ and ops/einsum/, and for diff and cross.
#include <algorithm>
#include <cstring>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/neighbours.h"
#include "muricea/ops/products.h"
#include "muricea/ops/shapes.h"
#include "muricea/tests/support/cases/array_definitions.h"
#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Sizes;

void add_rearrangements(std::vector<OpCase>& cases) {
  for (const Operand& cube :
       std::vector<Operand>{{f32, {4, 6, 5}}, {boolean, {4, 6, 5}}, {f32, {0, 6, 5}}}) {
    cases.push_back({"flip", {cube}, BOTH(flip(x[0], {0, -1}), reference::flip(x[0], {0, 2}))});
    cases.push_back({"roll", {cube}, BOTH(roll(x[0], -14, 1), reference::roll(x[0], -14, 1))});
    cases.push_back({"tile", {cube}, BOTH(tile(x[0], {3, 2}), reference::tile(x[0], {1, 3, 2}))});
    cases.push_back(
        {"split", {cube}, BOTH(split(x[0], 3, -2)[2], reference::select(x[0], 1, {4, 5}))});
    cases.push_back(
        {"swapaxes", {cube}, BOTH(swapaxes(x[0], -1, 0), reference::transpose(x[0], {2, 1, 0}))});
    cases.push_back(
        {"moveaxis",
         {cube},
         BOTH(moveaxis(x[0], {0, -1}, {-1, 1}), reference::transpose(x[0], {1, 2, 0}))});
    cases.push_back({"diff", {cube}, BOTH(diff(x[0], 0), differences(x[0], 0)), {0.51}});
  }
  cases.push_back({"flip", {{f32, {3, 4}}}, BOTH(flip(x[0]), reference::flip(x[0], {0, 1}))});
  cases.push_back(
      {"roll",
       {{f32, {3, 400}}},
       BOTH(roll(x[0], INT64_MIN),
            reshaped(reference::roll(reshaped(x[0], {1200}), INT64_MIN, 0), {3, 400}))});
  const Sizes eight = {2, 1, 2, 1, 2, 1, 1, 2};
  cases.push_back(
      {"tile",
       {{f32, {2, 1, 1, 2, 1, 2}}},
       BOTH(tile(x[0], eight), reference::tile(reshaped(x[0], {1, 1, 2, 1, 1, 2, 1, 2}), eight))});
  cases.push_back({"tile", {{f32, {3}}}, BOTH(tile(x[0], {0}), reference::tile(x[0], {0}))});
  cases.push_back({"diff", {{u8, {300}, Fill::wild}}, BOTH(diff(x[0]), differences(x[0], 0))});
}

void add_diagonals(std::vector<OpCase>& cases) {
  const auto add = [&cases](const Operand& matrix, std::int64_t k) {
    cases.push_back({"tril", {matrix}, BOTH(tril(x[0], k), reference::band(x[0], INT64_MIN, k))});
    cases.push_back({"triu", {matrix}, BOTH(triu(x[0], k), reference::band(x[0], k, INT64_MAX))});
    cases.push_back({"diagonal", {matrix}, BOTH(diagonal(x[0], k), reference::diagonal(x[0], k))});
  };
  for (const std::int64_t k : Sizes{0, 2, -3, 7, INT64_MIN}) add({f32, {2, 5, 7}, Fill::wild}, k);
  add({boolean, {6, 3}}, -1);
  add({c128, {4, 4}}, 1);
  add({f32, {0, 3}}, 0);
  for (const std::int64_t k : {0, 2, -1}) {
    for (const std::int64_t length : {5, 0})
      cases.push_back({"diag", {{f32, {length}}}, BOTH(diag(x[0], k), on_diagonal(x[0], k))});
  }
  cases.push_back({"diag", {{i8, {3, 5}}}, BOTH(diag(x[0], 1), reference::diagonal(x[0], 1))});
  cases.push_back(
      {"trace", {{f32, {3, 40, 40}}}, BOTH(trace(x[0]), reference::einsum("bii->b", x)), {4, 12}});
}

// The starts are multiples of 4 from -12 to 8. One that is a C++ number takes another path.
void add_dynamic_slices(std::vector<OpCase>& cases) {
  const auto start = [](const Arrays& x) { return whole_numbers(x[1])[0] * 4; };
  for (const auto& [dtype, index] : {std::pair(f32, i32), {f32, i64}, {f16, u64}, {boolean, i8}}) {
    for (const int axis : {0, 1}) {
      const Operand whole = {dtype, {12, 12}};
      const Operand first = {index, {}, Fill::indices};
      cases.push_back({"dynamic_slice",
                       {whole, first},
                       BOTH(dynamic_slice(x[0], axis - 2, x[1] * 4, 4),
                            reference::slice_from(x[0], axis, start(x), 4))});
      cases.push_back({"dynamic_update_slice",
                       {whole, first, {dtype, axis == 0 ? Sizes{4, 12} : Sizes{1, 3}}},
                       BOTH(dynamic_update_slice(x[0], axis, x[1] * 4, x[2]),
                            reference::with_slice(x[0], axis, start(x), x[2]))});
    }
  }
  for (const std::int64_t length : {0, 3}) {
    cases.push_back(
        {"dynamic_slice",
         {{f32, {9}}},
         BOTH(dynamic_slice(x[0], 0, -3, length), reference::slice_from(x[0], 0, -3, length))});
    cases.push_back(
        {"dynamic_update_slice",
         {{f32, {9}}, {f32, {length}}},
         BOTH(dynamic_update_slice(x[0], 0, -3, x[1]), reference::with_slice(x[0], 0, -3, x[1]))});
  }
}

// Floats are not wild here, since a NaN's bits may change.
void add_bitcasts(std::vector<OpCase>& cases) {
  const std::vector<std::pair<DType, DType>> pairs = {
      {f32, u32},  {i32, f32},  {f64, i64},  {u64, f64}, {f16, u16}, {i16, f16},
      {bf16, i16}, {u16, bf16}, {i8, u8},    {f32, u8},  {i8, f32},  {u64, f16},
      {f16, i64},  {c64, u64},  {i32, c128}, {c128, i16}};
  for (const auto& [from, to] : pairs) {
    Sizes given = {203};
    Sizes wanted = given;
    if (size_of(from) > size_of(to))
      wanted.push_back(static_cast<int>(size_of(from) / size_of(to)));
    if (size_of(from) < size_of(to)) given.push_back(static_cast<int>(size_of(to) / size_of(from)));
    cases.push_back({"bitcast",
                     {{from, given, reference::is_integer(from) ? Fill::wild : Fill::moderate}},
                     BOTH(bitcast(x[0], to), same_bytes(x[0], to, wanted))});
  }
  cases.push_back({"bitcast", {{u8, {0, 2}}}, BOTH(bitcast(x[0], u16), (Array{u16, {0}, {}}))});
}

Array crossed(const Arrays& x) {
  const Array levi_civita = reference::tabulate(x[0].dtype, {3, 3, 3}, [](const Sizes& p) {
    return static_cast<reference::Real>((p[1] - p[0]) * (p[2] - p[1]) * (p[2] - p[0])) / 2;
  });
  return reference::einsum("aj,bck,ijk->bai", {x[0], x[1], levi_civita});
}

struct Einsum {
  std::string equation;
  std::vector<Sizes> shapes;
  /// The same equation for the reference, if it has to be spelled out.
  std::string spelled_out = {};
};

void add_einsums(std::vector<OpCase>& cases) {
  const auto add = [&cases](const Einsum& e, DType dtype) {
    const std::string plain = e.spelled_out.empty() ? e.equation : e.spelled_out;
    OpCase made = {"einsum", {}, BOTH(einsum(e.equation, x), reference::einsum(plain, x)), {8, 32}};
    if (dtype == f16) made.tolerance = {0.51, 1};
    for (const Sizes& shape : e.shapes) made.operands.push_back({dtype, shape});
    cases.push_back(made);
  };
  const Einsum chain = {"ij,jk,kl->li", {{5, 2}, {2, 6}, {6, 3}}};
  const Einsum dots = {"ij,ji->i", {{7, 5}, {5, 7}}};
  const std::vector<Einsum> all = {
      chain,
      dots,
      {"bij,bjk->bik", {{3, 4, 5}, {3, 5, 6}}},
      {"bqhd, bkhd -> bhkq", {{2, 4, 3, 5}, {2, 6, 3, 5}}, "bqhd,bkhd->bhkq"},
      {"ii", {{5, 5}}, "ii->"},
      {"ijii->ji", {{3, 2, 3, 3}}},
      {"bA", {{2, 3}}, "bA->Ab"},
      {"i,j", {{3}, {4}}, "i,j->ij"},
      {",i->i", {{}, {4}}},
      {"ijx,ky->ki", {{3, 2, 2}, {4, 2}}},
      {"...ij,j...", {{2, 1, 3, 4}, {4, 5}}, "abij,jb->abi"},
      {"ij,ij->j", {{1, 4}, {3, 1}}},
      {"ij,jk", {{3, 0}, {0, 2}}, "ij,jk->ik"},
      {"ij,jk", {{0, 3}, {3, 2}}, "ij,jk->ik"},
      {"ij,ik,il->jkl", {{5, 2}, {5, 3}, {5, 4}}},
      {"abcdefgh,abcdefg->habcdef", {Sizes(8, 2), Sizes(7, 2)}},
      {"abcdefgh,gx->xabcdefh", {Sizes(8, 2), {2, 3}}},
  };
  for (const Einsum& e : all) add(e, f32);
  for (const DType dtype : {boolean, i8, f16, c128}) {
    for (const Einsum& e : {chain, dots}) add(e, dtype);
  }
  // This many operands are ordered greedily.
  add({"ab,cd,bc,de,ef,fg,gh,hi,ij,ja,c,e->ag",
       {{2, 2}, {2, 2}, {2, 2}, {2, 2}, {2, 2}, {2, 2}, {2, 2}, {2, 2}, {2, 2}, {2, 2}, {2}, {2}}},
      i32);

  for (const DType dtype : {f32, i16, bf16}) {
    cases.push_back({"cross",
                     {{dtype, {50, 3}}, {dtype, {2, 1, 3}}},
                     BOTH(cross(x[0], x[1]), crossed(x)),
                     {dtype == f32 ? 2 : 0.51, 2}});
  }
}

}  // namespace

void add_array_cases(std::vector<OpCase>& cases) {
  add_rearrangements(cases);
  add_diagonals(cases);
  add_dynamic_slices(cases);
  add_bitcasts(cases);
  add_einsums(cases);
}

}  // namespace muricea::test
