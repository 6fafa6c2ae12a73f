#include "muricea/backends/cuda/thin_matmul/left_source.h"

#include "muricea/backends/cuda/codegen/bodies.h"
#include "muricea/backends/cuda/codegen/traffic.h"

namespace muricea::cuda {
namespace {

// Every block computes all of the operand, and the first also stores whatever else is wanted.
class StagingSteps final : public StepSource {
 public:
  StagingSteps(const Tiled& tiled, const Arguments& arguments)
      : StepSource(tiled, arguments), stores_(tiled.fused.stores) {}

  std::string store(int index, const Points& points, const std::string& value) const override {
    if (stores_[index].output != ThinMatmul::kOperand)
      return "if (blockIdx.x == 0) " + StepSource::store(index, points, value);
    return format("rows.store({}, {}, {});", points.tile, store_access(index), value);
  }

 private:
  const std::vector<Store>& stores_;
};

void print_staging(const Tiled& tiled, const Arguments& arguments, Code& code) {
  const Tiling& t = tiled.tiling;
  code.line(
      format("using Points = Space<i32, {}, {}>;", tiled.fused.space.rank(), tiled.fused.kept));
  if (tiled.fused.reduces()) {
    code.line(format("using Tile = ReductionTile<Points, RowLayout<{}, {}>, {}, {}, false, false>;",
                     t.threads, t.depth, t.width, t.packs));
    code.open(format("for (u32 turn = 0; turn * {} < u32(args.geometry.rows); ++turn)",
                     t.threads / t.depth));
    code.line("Tile tile(args.geometry, turn);");
  } else {
    code.open(format("for (i32 first = 0; first < i32(args.geometry.rows); first += {})",
                     t.threads * t.width * t.packs));
    code.line(
        format("const auto positions = thin::packs_from<{}, {}, {}>(first, args.geometry.rows);",
               t.threads, t.width, t.packs));
    code.line(format("const Results<Points, {}, {}> tile{{args.geometry, positions}};", t.width,
                     t.packs));
  }
  const StagingSteps steps(tiled, arguments);
  if (is_one_load(tiled.fused)) {
    // The elements are copied as they are, since widening and rounding them would take longer.
    const Step& load = tiled.fused.steps[0];
    code.line(steps.store(0, {"tile"},
                          format("load_stored<{}, Pattern::{}>(tile, {})", load.dtype,
                                 access_pattern(tiled, load.map, load.dtype), steps.access(0))));
  } else {
    print_passes(tiled, steps, code);
  }
  code.close();
}

}  // namespace

LeftSource::LeftSource(const ThinMatmul& matmul, const ThinLayout& layout)
    : tiled_(layout.staging.value_or(Tiled{matmul.left, {}})),
      arguments_(tiled_),
      sizes_{matmul.m, matmul.k, layout.left_pitch, layout.sum_bytes} {
  Code code;
  code.open("struct Left");
  code.line("i64 m, k, pitch, shared_offset;");
  code.line(format("Arguments<{}, {}, {}> args;", tiled_.fused.space.rank(),
                   arguments_.access_count(), arguments_.word_count()));
  code.open("__device__ __forceinline__ auto operator()(char* shared) const");
  if (layout.staging) {
    code.line(format("const thin::StagedRows<{}, {}> rows(shared + shared_offset, m, k, pitch);",
                     matmul.dtype, layout.run));
    print_staging(tiled_, arguments_, code);
    code.line("__syncthreads();");
    code.line("return rows;");
  } else {
    code.line(format("return thin::RowsInMemory<{}, {}>(args.accesses[0], m, pitch);", matmul.dtype,
                     layout.run));
  }
  code.close();
  code.close(";");
  source_ = code.text();
}

void LeftSource::append_to(std::vector<std::uint64_t>& words, const Operands& operands) const {
  words.insert(words.end(), sizes_.begin(), sizes_.end());
  arguments_.append_to(words, operands, false);
}

}  // namespace muricea::cuda
