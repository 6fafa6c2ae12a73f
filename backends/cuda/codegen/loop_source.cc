#include "muricea/backends/cuda/codegen/loop_source.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cuda/codegen/bodies.h"
#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/backends/cuda/codegen/traffic.h"

namespace muricea::cuda {
namespace {

// A thread's steps follow one another, so a loop is quickest with many threads. Each gets several
// points only if there are still enough threads, and if that takes few registers and little code.
Tiled tile_loop(const FusedLoop& loop, int multiprocessors) {
  constexpr std::int64_t kThreadsToFill = 1024;
  constexpr std::size_t kMostCarriedBytes = 96;
  constexpr std::size_t kMostUnrolledSteps = 800;
  constexpr int kLoopThreads = 128;
  Tiled tiled{loop.step, {.threads = kLoopThreads, .wide_indices = needs_wide_indices(loop.step)}};
  Tiling& tiling = tiled.tiling;
  choose_width(tiled, traffic_of(tiled.fused));
  const std::int64_t count = loop.step.space.count();
  std::size_t carried_bytes = 0;
  for (const FusedLoop::Carried& each : loop.carried) {
    const Step& load = loop.step.steps[each.load];
    if (load.map.varies(0)) carried_bytes += size_of(compute_dtype(load.dtype));
  }
  while (tiling.width > 1 && (count / tiling.width < kThreadsToFill * multiprocessors ||
                              carried_bytes * tiling.width > kMostCarriedBytes ||
                              loop.step.steps.size() * tiling.width > kMostUnrolledSteps)) {
    tiling.width /= 2;
  }
  if (count < std::int64_t{kLoopThreads} * multiprocessors) tiling.threads = kWarp;
  tiling.ragged = count % tiling.width != 0;
  tiling.blocks = ceil_divide(count, std::int64_t{tiling.threads} * tiling.width);
  return tiled;
}

// The variable s3 holds step 3's value for the next step of the loop. That is a state, or a row
// that is loaded one step early, so that a thread need not wait for it.
class LoopPrinter {
 public:
  LoopPrinter(const Loop& loop, const Tiled& tiled, const Arguments& arguments)
      : loop_(loop),
        fused_(*loop.fused),
        kernel_(tiled.fused),
        tiled_(tiled),
        arguments_(arguments),
        source_(tiled, arguments) {}

  std::string print(std::size_t pitches) && {
    code_.line("#include \"fused_loop.cuh\"");
    print_preamble(tiled_, arguments_, code_);
    code_.line(format("extern \"C\" __global__ void __launch_bounds__({}) {}(",
                      tiled_.tiling.threads, kKernelName));
    code_.line("    const __grid_constant__ Args args,");
    code_.open(format("    const __grid_constant__ LoopArguments<{}> loop)", pitches));
    code_.line("await_earlier_kernels();");
    code_.line("Tile tile(args.geometry);");
    code_.line("if (!tile.contains(0, 0)) return;");
    code_.line(format("Stepper<{}> stepper(loop);", loop_.backwards));
    for (int i = 0; i < std::ssize(kernel_.steps); ++i) {
      if (!fused_.repeats[i]) code_.define(i, value(i, 0));
      if (is_held(i)) code_.line(format("auto s{} = {};", i, value(i, 0)));
    }
    print_steps();
    for (const auto& [load, store] : fused_.carried) print_store(store, format("s{}", load));
    code_.close();
    return code_.text();
  }

 private:
  void print_steps() {
    // Unrolling a short body spreads the cost of counting over more work.
    constexpr std::size_t kShortBody = 32;
    std::string goes_on = "stepper.more()";
    if (loop_.condition) {
      const bool checks = std::ranges::any_of(kernel_.steps, [](const Step& step) {
        return step.is<step::Gather>() || step.is<step::Position>();
      });
      code_.line("const bool has_failed_before = has_failed(args.geometry.fault);");
      goes_on += format(" && {} && !{}", condition(),
                        checks ? "has_failed(args.geometry.fault)" : "has_failed_before");
    }
    code_.line(format("#pragma unroll {}", kernel_.steps.size() <= kShortBody ? 4 : 1));
    code_.open(format("for (; {}; stepper.advance())", goes_on));
    for (int i = 0; i < std::ssize(kernel_.steps); ++i) {
      if (!is_held(i)) continue;
      code_.define(i, format("s{}", i));
      if (reads_a_row(i)) code_.line(format("s{} = {};", i, value(i, 1)));
    }
    for (int i = 0; i < std::ssize(kernel_.steps); ++i) {
      if (fused_.repeats[i] && !is_held(i)) code_.define(i, value(i, 0));
    }
    for (int i = 0; i < std::ssize(kernel_.stores); ++i) {
      const Store& store = kernel_.stores[i];
      if (loop_.output_pitch(store.output) > 0) print_store(i, format("v{}", store.step));
    }
    for (const auto& [load, store] : fused_.carried)
      code_.line(format("assign(s{}, v{});", load, kernel_.stores[store].step));
    code_.close();
    if (!loop_.limit_check) return;
    code_.line(format("if ({} && !stepper.more() && tile.position(0) == 0)", condition()));
    code_.line("  raise(args.geometry.fault, loop.check_plus_one, loop.most_steps);");
  }

  std::string condition() const {
    const auto carried = std::ranges::find(
        fused_.carried, loop_.condition,
        [this](const FusedLoop::Carried& each) { return kernel_.stores[each.store].output; });
    return format("s{}[0] != 0", carried->load);
  }

  bool reads_a_row(int index) const {
    const int* input = kernel_.steps[index].input();
    return input != nullptr && loop_.input_pitch(*input) > 0;
  }

  bool is_held(int index) const {
    const auto* load = kernel_.steps[index].as<step::Load>();
    return load != nullptr && std::cmp_less(load->input, loop_.states + loop_.slices);
  }

  static Points in_row(std::size_t pitch, int ahead) {
    return {.tile = "tile",
            .displacement = format("stepper.row({}) * loop.pitches[{}]", ahead, pitch)};
  }

  std::string value(int index, int ahead) const {
    const Step& step = kernel_.steps[index];
    return source_.value(index, reads_a_row(index) ? in_row(*step.input(), ahead) : Points{"tile"},
                         join(step.arguments, ", ", [](int i) { return format("v{}", i); }));
  }

  void print_store(int index, const std::string& value) {
    const Store& store = kernel_.stores[index];
    const Points points = loop_.output_pitch(store.output) > 0
                              ? in_row(loop_.body().input_count + store.output, 0)
                              : Points{"tile"};
    code_.line(store.map.varies(0)
                   ? source_.store(index, points, value)
                   : format("store_once<{}>(tile, {}, {});", kernel_.steps[store.step].dtype,
                            points.displaced(source_.store_access(index)), value));
  }

  const Loop& loop_;
  const FusedLoop& fused_;
  const Fused& kernel_;
  const Tiled& tiled_;
  const Arguments& arguments_;
  StepSource source_;
  Code code_;
};

}  // namespace

LoopSource loop_source(const Loop& loop, int multiprocessors) {
  const Tiled tiled = tile_loop(*loop.fused, multiprocessors);
  const Arguments arguments(tiled);
  const Program& body = loop.body();
  std::vector<std::uint64_t> words = {
      static_cast<std::uint64_t>(loop.count.value_or(loop.max_steps.value_or(INT64_MAX))), 0,
      static_cast<std::uint64_t>(loop.limit_check.value_or(-1) + 1)};
  const std::size_t pitches = body.input_count + body.outputs.size();
  words.reserve(words.size() + pitches);
  for (std::size_t i = 0; i < body.input_count; ++i) words.push_back(loop.input_pitch(i));
  for (std::size_t i = 0; i < body.outputs.size(); ++i) words.push_back(loop.output_pitch(i));
  return {LoopPrinter(loop, tiled, arguments).print(pitches), tiled.tiling, arguments, words};
}

}  // namespace muricea::cuda
