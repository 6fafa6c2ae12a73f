#include "muricea/backends/cuda/codegen/step_source.h"

#include <algorithm>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/codegen/transpose_tiling.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/overloaded.h"
#include "muricea/core/base/text.h"
#include "muricea/kernels/cuda/forms.h"

namespace muricea::cuda {
namespace {

std::string cast(const std::string& value, DType from, DType to) {
  return format("map<{}>([]({} a) {{ return cast<{}>(a); }}, {})", compute_dtype(to),
                from == u64 ? u64 : compute_dtype(from), to, value);
}

}  // namespace

std::string Points::displaced(const std::string& access) const {
  return displacement.empty() ? access : format("moved({}, {})", access, displacement);
}

std::string StepSource::value(int index, const Points& points, const std::string& operands) const {
  const Step& step = tiled_.fused.steps[index];
  const DType from =
      step.arguments.empty() ? step.dtype : tiled_.fused.steps[step.arguments[0]].dtype;
  const std::string at = format("{}, {}", points.tile, points.displaced(access(index)));
  return std::visit(
      Overloaded{
          [&](const step::Constant&) {
            return format("constant<{}>({})", step.dtype, words(index));
          },
          [&](const step::Result& result) {
            return narrowed(format("section(sums, {})", result.section), step.dtype);
          },
          [&](const step::Index&) { return format("indices({})", at); },
          [&](const step::Load&) {
            if (std::ranges::count(fetched_, index) > 0)
              return format("fetched.v{}.widened()", index);
            if (is_transposed(tiled_, step.map)) {
              const bool is_packed = has_whole_packs(tiled_, step.map, /*transposed=*/true);
              return format("tile.load_transposed<{}, Pattern::{}>({})", step.dtype,
                            is_packed ? "packed" : "strided", access(index));
            }
            return format("load<{}, Pattern::{}>({})", step.dtype,
                          step.map.varies(0) ? pattern(step.map, step.dtype, points) : "uniform",
                          at);
          },
          [&](const step::LoadIf&) {
            return format("load_if<{}, Pattern::{}>({}, {}, {})", step.dtype,
                          points.per_row ? "strided" : guarded_pattern(tiled_, step), at,
                          words(index), operands);
          },
          [&](const step::Within&) { return format("within({}, {})", at, words(index)); },
          [&](const step::Fold& fold) {
            return format("fold<Edge::{}>({}, {})", name_of(fold.edge), at, words(index));
          },
          [&](const step::Philox& philox) {
            return format(
                "map<{0}>([](i64 a, i64 b, i64 c) {{ return philox<{0}, {1}>(a, b, c); }}, {2})",
                step.dtype, philox.part, operands);
          },
          [&](const step::Gather&) {
            return format("gather<{}, Pattern::{}>({}, {}, {}, args.geometry.fault)", step.dtype,
                          points.per_row ? "strided" : gather_pattern(tiled_, step), at, operands,
                          words(index));
          },
          [&](const step::Position&) {
            return format("positions({}, {}, {}, args.geometry.fault)", points.tile, operands,
                          words(index));
          },
          [&](const step::Bin& bin) {
            return format("bins<{}, {}>({}, {}, {})", from, bin.binning.is_even(), access(index),
                          operands, words(index));
          },
          [&](const step::Cast&) { return cast(operands, from, step.dtype); },
          [&](const step::Apply& apply) { return applied(apply.opcode, step, operands); },
          [](const auto&) -> std::string { throw InternalError("a step is not pointwise"); },
      },
      step.what);
}

std::string StepSource::store(int index, const Points& points, const std::string& value) const {
  const Store& store = tiled_.fused.stores[index];
  const DType dtype = tiled_.fused.steps[store.step].dtype;
  return format("store<{}, Pattern::{}>({}, {}, {});", dtype, pattern(store.map, dtype, points),
                points.tile, points.displaced(store_access(index)), value);
}

std::string StepSource::interleaved_store(const std::string& values) const {
  return format("tile.store_interleaved<{}>(args.accesses[{}], {});",
                tiled_.fused.steps[tiled_.fused.stores[0].step].dtype,
                arguments_.access_of_store(0), values);
}

std::string StepSource::access(int index) const {
  return format("args.accesses[{}]", arguments_.access_of_step(index));
}

std::string StepSource::store_access(int index) const {
  return format("args.accesses[{}]", arguments_.access_of_store(index));
}

std::string StepSource::words(int index) const {
  return format("args.words + {}", arguments_.word_of_step(index));
}

std::string StepSource::narrowed(const std::string& value, DType dtype) {
  return is_narrow(dtype) ? cast(value, compute_dtype(dtype), dtype) : value;
}

std::string StepSource::applied(Opcode opcode, const Step& step,
                                const std::string& operands) const {
  char name = 'a';
  const std::string parameters = join(step.arguments, ", ", [&](int i) {
    return format("{} {}", argument_dtype(opcode, tiled_.fused.steps[i].dtype), name++);
  });
  const std::string value = format("map<{}>([]({}) {{ return {}; }}, {})",
                                   compute_dtype(step.dtype), parameters, form(opcode), operands);
  return needs_narrowing(opcode, step.dtype) ? narrowed(value, step.dtype) : value;
}

std::string_view StepSource::pattern(const IndexMap& map, DType dtype, const Points& points) const {
  return points.per_row ? "strided" : access_pattern(tiled_, map, dtype);
}

}  // namespace muricea::cuda
