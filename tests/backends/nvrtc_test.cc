// Generated kernels go through the real NVRTC, which needs no GPU.
#include "muricea/backends/cuda/jit/nvrtc.h"

#include <cstdlib>
#include <iostream>
#include <map>
#include <set>

#include "muricea/api/machine_state.h"
#include "muricea/backends/cuda/attention/cache_launch.h"
#include "muricea/backends/cuda/attention/source.h"
#include "muricea/backends/cuda/codegen/batches.h"
#include "muricea/backends/cuda/codegen/line_launches.h"
#include "muricea/backends/cuda/codegen/loop_source.h"
#include "muricea/backends/cuda/convolution/launches.h"
#include "muricea/backends/cuda/gate_kernel.h"
#include "muricea/backends/cuda/matmul/choice.h"
#include "muricea/backends/cuda/matmul/tensor_launches.h"
#include "muricea/compiler/planning/merge_matmuls.h"
#include "muricea/core/base/overloaded.h"
#include "muricea/tests/support/cards.h"
#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/convolutions.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/matmuls.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

constexpr int kHopper = 90;
constexpr int kOldest = 75;
constexpr int kBatches = 8;
constexpr int kMultiprocessors = 132;

std::vector<std::string> sources_of_pieces(std::span<const Fused> pieces) {
  std::vector<std::string> all;
  for (const cuda::Batch& batch : cuda::make_batches(pieces, kMultiprocessors)) {
    all.push_back(batch.source);
  }
  return all;
}

Strings sources_of_attention(const Attention& attention, int architecture = kHopper) {
  Strings all;
  if (!cuda::has_kernels(attention, architecture)) return all;
  const cuda::AttentionSource source(attention);
  for (const auto& tiles : cuda::choose_tiles(attention, architecture, kMultiprocessors)) {
    all.push_back(source.of_pass(tiles));
    if (tiles.merge == cuda::AttentionMerge::in_memory) all.push_back(source.of_parts());
  }
  if (const auto launch = cuda::CacheLaunch::of(attention, kMultiprocessors))
    all.push_back(launch->source());
  return all;
}

Strings sources_in(const Program& program);

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
std::vector<std::string> sources_of(const Operation& operation) {
  if (const auto* loop = std::get_if<Loop>(&operation)) {
    return loop->fused ? Strings{cuda::loop_source(*loop, kMultiprocessors).source}
                       : sources_in(loop->body());
  }
  return std::visit(
      Overloaded{
          [](const Fused& fused) { return sources_of_pieces({&fused, 1}); },
          [](const Pieces& pieces) { return sources_of_pieces(pieces.pieces); },
          [](const Matmul& product) {
            return is_exact(product.dtype)
                       ? sources_of_pieces(std::vector{as_fused(product).value()})
                       : Strings{};
          },
          [](const OpCall& call) {
            if (call.attention) return sources_of_attention(*call.attention);
            if (convolution_in(call)) return sources_in(call.expansion.value().body());
            Strings all;
            if (const auto* own = entry_for<cuda::OpTemplate>(call)) {
              for (const auto& launch : own->launches(call, kMultiprocessors).launches)
                all.push_back(launch.kernel.source);
            }
            return all;
          },
          [](const auto&) { return Strings{}; },
      },
      operation);
}

Strings sources_in(const Program& program) {
  Strings all;
  for (const Instruction& instruction : program.instructions) {
    std::ranges::copy(sources_of(instruction.operation), std::back_inserter(all));
  }
  return all;
}
// NOLINTEND(misc-no-recursion)

std::vector<std::string> sources(const Exprs& inputs, const Exprs& outputs,
                                 const std::vector<Update>& updates = {}) {
  const Machine machine(Graph(inputs, outputs, updates), {.placement = Placement::cpu});
  return sources_in(*MachineState::of(machine).lowered.program);
}

// Cases with the same operands share a graph, so that many fuse into each kernel.
std::set<std::string> sources_of_all_cases() {
  std::map<std::string, std::pair<Exprs, Exprs>> graphs;
  for (const OpCase& each : op_cases()) {
    auto& [inputs, outputs] = graphs[describe(each.operands)];
    if (outputs.empty()) inputs = inputs_for(each.operands);
    outputs.push_back(each.build(inputs));
  }
  std::set<std::string> all;
  for (const auto& [operands, graph] : graphs) {
    for (const std::string& source : sources(graph.first, graph.second)) all.insert(source);
  }
  return all;
}

void expect_compiles(const std::string& source, int architecture) {
  try {
    EXPECT_TRUE(cuda::build_kernel(source, architecture, cuda::DiskCache(cuda::cache_folder()))
                    .image.starts_with("\177ELF"));
  } catch (const DeviceError& error) {
    ADD_FAILURE() << error.what() << '\n' << source;
  }
}

using OpKernels = testing::TestWithParam<int>;

TEST_P(OpKernels, Compile) {
  static const std::set<std::string> kSources = sources_of_all_cases();
  ASSERT_GT(kSources.size(), 100);
  // All of them take minutes, which only CI spends.
  const int stride = std::getenv("MURICEA_ALL_KERNELS") != nullptr ? kBatches : 8 * kBatches + 1;
  int number = 0;
  for (const std::string& source : kSources) {
    if (number++ % stride == GetParam()) expect_compiles(source, kHopper);
  }
}

INSTANTIATE_TEST_SUITE_P(, OpKernels, testing::Range(0, kBatches));

TEST(Nvrtc, TheManualShowsTheSourceOfItsExample) {
  const Expr x = input("x", f32, {256, 512});
  const Expr w = input("w", f32, {512, 1024});
  const Expr b = input("b", f32, {1024});
  const std::string source = sources({x, w, b}, {sum(relu(matmul(x, w) + b), 1)}).back();
  EXPECT_TRUE(contains(read_file("docs/architecture.md"), "```cuda\n" + source + "```")) << source;
}

TEST(Nvrtc, CompilesFusedLoopsAndGatesForTheOldestGpu) {
  const Random rng(1);
  const Expr x = input("x", f16, {1 << 20});
  const Expr table = input("table", f16, {10});
  const Expr last = while_loop(
      {x, 0}, [&](const Exprs& s) { return take(table, s[1]) > 0; },
      [&](const Exprs& s) { return Exprs{sin(s[0]) + normal(rng, x.shape(), f16), s[1] + 1}; },
      {.max_steps = 2})[0];
  int loops = 0;
  for (const std::string& source : sources({x, table}, {last, grad(sum(last), x)})) {
    if (!contains(source, "fused_loop.cuh")) continue;
    expect_compiles(source, 75);
    ++loops;
  }
  EXPECT_GE(loops, 3);
  expect_compiles(cuda::gate_source(), 75);
}

TEST(Nvrtc, CompilesEachTemplateForTheOldestGpuAndWithWideIndices) {
  for (const std::int64_t side : {std::int64_t{4096}, std::int64_t{1} << 16}) {
    const Expr x = input("x", bf16, {side, side});
    const Expr smoothed =
        repeat(2, x, [](const Expr& u) { return u + shift(u, {1, 1}, Border::mirror); });
    for (const Expr& y : {x + 1, x + transpose(x), softmax(x), max(x, 0), argmax(x), smoothed,
                          histogram(x, 9, 0, 1, {.weights = cast(x, f64)})}) {
      const std::string source = sources({x}, {y}).back();
      EXPECT_TRUE(contains(source, side == 4096 ? "Space<i32" : "Space<i64"));
      expect_compiles(source, kOldest);
    }
  }
}

// Compiles a graph's attention kernels for Hopper and for an older card, and counts them.
int compile_attention(const Graph& graph) {
  const Machine machine(graph, {.placement = Placement::cpu});
  int count = 0;
  for (const Instruction& each : MachineState::of(machine).lowered.program->instructions) {
    const auto* call = std::get_if<OpCall>(&each.operation);
    if (call == nullptr) continue;
    for (const int architecture : {kHopper, 86}) {
      for (const std::string& source : sources_of_attention(*call->attention, architecture)) {
        expect_compiles(source, architecture);
        ++count;
      }
    }
  }
  return count;
}

TEST(Nvrtc, CompilesAttentionAndItsGradientForBothEngines) {
  const Expr x = input("x", f16, {2, 1200, 64});
  const auto bias = [](const Expr& s, const Expr& i, const Expr& j) {
    return tanh(s / 3) - abs(i - j);
  };
  const Expr y = nn::attention(x, x, x, {.causal = true, .score = bias});
  // Each has the forward pass, the sum of its parts and two backward passes.
  EXPECT_EQ(compile_attention(Graph({x}, {grad(sum(square(y)), x)})), 8);
}

TEST(Nvrtc, CompilesAttentionOfFewQueriesWithAClusterAndWithout) {
  const Expr x = input("x", bf16, {2, 1200, 64});
  // Only the older card needs a second launch for the parts.
  EXPECT_EQ(compile_attention(Graph({x}, {nn::attention(slice(x, 1, 0, 1), x, x)})), 3);
}

TEST(Nvrtc, CompilesAttentionOverACacheOfAnotherDtype) {
  const Expr q = input("q", f32, {2, 1, 16});
  const Expr cache = input("cache", bf16, {2, 30, 16});
  // Each card has the attention, and the kernel that converts the cache.
  EXPECT_EQ(compile_attention(Graph({q, cache}, {nn::attention(q, cache, cache, {.length = 9})})),
            4);
}

// The launches of each pass of a layer, with its epilogue.
std::array<cuda::MatmulLaunches, 3> launches_of(const GpuLayer& layer,
                                                const cuda::CardAttributes& card) {
  const Machine machine = on_an_old_card(with_gradients(layer.shape, layer.dtype, true));
  const Program& program = *MachineState::of(machine).lowered.program;
  const auto takes = [](const MatmulChain& chain) {
    return cuda::takes_epilogue(chain, kMultiprocessors);
  };
  std::array<cuda::MatmulLaunches, 3> all;
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const auto* call = std::get_if<OpCall>(&program.instructions[i].operation);
    if (call == nullptr) continue;
    const Convolution convolution = convolution_in(*call).value();
    EXPECT_TRUE(cuda::has_kernel(convolution, card.architecture));
    const auto merged = MatmulMerger(program).merge(i, program.instructions.size(), takes);
    all[static_cast<std::size_t>(convolution.pass)] = cuda::convolution_launches(
        merged ? std::get<MatmulChain>(merged->instruction.operation).stages[0]
               : bare_stage(convolution),
        {card.architecture, card.multiprocessors, cuda::speed_of(card)});
  }
  return all;
}

TEST(Nvrtc, CompilesEachKindOfConvolution) {
  for (std::size_t i = 0; i < gpu_layers().size(); ++i) {
    const GpuLayer& layer = gpu_layers()[i];
    const std::array passes = launches_of(layer, cuda::kH100);
    for (std::size_t pass = 0; pass < passes.size(); ++pass)
      EXPECT_TRUE(contains(passes[pass].method, layer.methods[pass])) << describe(layer.shape);
    // Each takes a second, so the layers take turns at the passes.
    for (const auto& launch : passes[i % 3].launches) expect_compiles(launch.source, kHopper);
    const std::array older = launches_of(layer, kRtx3090);
    for (const cuda::MatmulLaunches& pass : older)
      EXPECT_LE(pass.launches[0].shared_bytes, cuda::most_shared_bytes(86));
    if (i % 2 == 0) expect_compiles(older[(i + 1) % 3].launches[0].source, 86);
  }
}

TEST(Nvrtc, CompilesTheProductTemplates) {
  for (const DType dtype : {f32, u8, bf16, i64, c128}) {
    const Expr a = input("a", dtype, {2048, 301});
    const Matmul product = first_matmul(Graph({a}, {matmul(a, transpose(a))}));
    const Blocking blocking = cuda::usual_blocking(product, kMultiprocessors);
    expect_compiles(cuda::plain_launches(bare_stage(product), blocking).launches[0].source,
                    kOldest);
    if (dtype != f32) continue;
    expect_compiles(cuda::sliced_launches(bare_stage(product), kMultiprocessors).launches[0].source,
                    kOldest);
    const Blocking unusual = {128, 256, 4, 4, 8, 2, false, 255};
    expect_compiles(cuda::plain_launches(bare_stage(product), unusual).launches[0].source, kOldest);
    for (const auto& launch :
         cuda::split_launches(bare_stage(product), kMultiprocessors).launches) {
      expect_compiles(launch.source, kHopper);
    }
  }
}

TEST(Nvrtc, CompilesProductsWithTheirTails) {
  for (const auto& [dtype, side] : {std::pair{f32, 2048}, {f64, 40}, {i8, 301}}) {
    const Expr x = input("x", dtype, {side, side});
    const Expr bias = input("bias", dtype, {side});
    const Expr layer = relu(matmul(x, x) + bias);
    const Expr y = side > 40 ? cast(layer, f64) : matmul(square(matmul(layer, x)), x);
    const MatmulChain chain = chain_of(Graph({x, bias}, {y}));
    const auto choice = chooser_for(cuda::kH100).choice(chain).value();
    for (const auto& launch :
         cuda::launches_by(choice.variant, chain, kHopper, kMultiprocessors).launches) {
      expect_compiles(launch.source, kHopper);
    }
  }
}

TEST(Nvrtc, CompilesATailThatReadsSections) {
  const Expr x = input("x", f32, {64, 256});
  const Expr w = input("w", f32, {256, 768});
  const std::vector<Expr> gates = split(matmul(x, w), 3, 1);
  const MatmulChain chain = chain_of(Graph({x, w}, {gates[0] * tanh(gates[1]) + gates[2]}));
  expect_compiles(cuda::sliced_launches(chain.stages[0], kMultiprocessors).launches[0].source,
                  kOldest);
}

TEST(Nvrtc, CompilesTensorTilesWithTheirEpilogues) {
  const Expr x = input("x", bf16, {2048, 512});
  const Expr w = input("w", bf16, {1024, 512});
  const Expr bias = input("bias", bf16, {1024});
  const Expr kept = input("kept", bf16, {2048, 1024});
  const Expr layer = nn::linear(x, w, bias);
  const std::vector<Expr> halves = split(layer, 2, 1);
  const Expr slope = vjp({nn::gelu_tanh(kept)}, {kept}, {matmul(x, reshape(w, {512, 1024}))})[0];
  for (const Exprs& outputs :
       {Exprs{nn::gelu_tanh(layer), layer}, Exprs{nn::silu(halves[0]) * halves[1]}, Exprs{slope}}) {
    const MatmulStage stage = chain_of(Graph({x, w, bias, kept}, outputs)).stages[0];
    for (const int architecture : {80, kHopper}) {
      expect_compiles(
          cuda::tensor_launches(stage, architecture, kMultiprocessors).launches[0].source,
          architecture);
    }
  }
}

TEST(Nvrtc, CompilesACostlyEpilogue) {
  const Expr x = input("x", f32, {2048, 2048});
  const MatmulChain chain = chain_of(Graph({x}, {tanh(matmul(x, x))}));
  for (const auto& launch : cuda::split_launches(chain.stages[0], kMultiprocessors).launches) {
    if (contains(launch.source, "Epilogue")) {
      EXPECT_TRUE(contains(launch.source, "kCostly = true"));
    }
    expect_compiles(launch.source, kHopper);
  }
}

TEST(Nvrtc, GivesOnlyAUsersKernelAllOfCuda) {
  const std::string source =
      "__global__ void kernel(float* x, cudaTextureObject_t t) { *x = tex1D<float>(t, 0); }";
  const cuda::DiskCache cache(scratch_folder());
  EXPECT_FALSE(cuda::find_kernel(source, kHopper, cache, cuda::Dialect::full));
  const cuda::Binary binary = cuda::build_kernel(source, kHopper, cache, cuda::Dialect::full);
  EXPECT_EQ(cuda::find_kernel(source, kHopper, cache, cuda::Dialect::full), binary.image);
  EXPECT_ERROR(DeviceError, "cudaTextureObject_t", cuda::build_kernel(source, kHopper, cache));
}

TEST(Nvrtc, GivesTheSameCodeFromSeveralThreadsAtOnce) {
  const Expr x = input("x", f32, {64, 512});
  Strings all;
  for (const Expr& y : {x + 1, softmax(x), max(x, 0), exp(transpose(x))})
    all.push_back(sources({x}, {y})[0]);
  const cuda::DiskCache cache(scratch_folder());
  SetupQueue queue(4);
  for (const std::string& source : all) {
    queue.defer(source, 0, [&] {
      return std::make_shared<cuda::Binary>(cuda::build_kernel(source, kHopper, cache));
    });
  }
  queue.run();
  for (const std::string& source : all) {
    EXPECT_EQ(cuda::find_kernel(source, kHopper, cache, cuda::Dialect::minimal),
              cuda::build_kernel(source, kHopper, cuda::DiskCache({})).image);
  }
}

TEST(Nvrtc, CompilesDrawsAndATrainingStep) {
  const Random rng(1);
  const nn::Module model(rng);
  nn::Context context(nn::Mode::training, rng);
  const Expr x = input("x", f32, {6, 2, 9, 9});
  const Expr labels = input("labels", u8, {6});
  Expr y = nn::Conv2d(model / "conv", 2, 4, 3, {.stride = 2, .padding = 1})(x);
  y = nn::max_pool2d(nn::BatchNorm(model / "norm", 4)(y, context), 2);
  y = nn::dropout(reshape(y, {6, -1}), 0.5, context);
  for (const int width : {20, 24, 28}) {
    y = nn::Linear(model / std::to_string(width), y.shape()[1], width)(y);
  }
  const Expr loss = nn::cross_entropy(y, labels);
  const Exprs outputs = {loss, normal(rng, {9}, f64), uniform(rng, {9}, f16), permutation(rng, 99)};
  const Strings all = sources({x, labels}, outputs, nn::Adam(model.parameters()).minimize(loss));
  EXPECT_TRUE(
      std::ranges::any_of(all, [](const auto& each) -> bool { return contains(each, "Batch<"); }));
  for (const std::string& source : all) expect_compiles(source, kOldest);
}

TEST(Nvrtc, FindsAKernelInTheCacheUnlessTheArchitectureDiffers) {
  const Expr x = input("x", f32, {8});
  const std::string source = sources({x}, {tanh(x)})[0];
  const cuda::DiskCache cache(scratch_folder());
  const cuda::Binary first = cuda::build_kernel(source, kHopper, cache);
  const cuda::Binary second = cuda::build_kernel(source, kHopper, cache);
  EXPECT_TRUE(first.compiled);
  EXPECT_FALSE(second.compiled);
  EXPECT_EQ(first.image, second.image);
  EXPECT_TRUE(cuda::build_kernel(source, kOldest, cache).compiled);
}

TEST(Nvrtc, GivesACardThatItDoesNotKnowPtxForTheNewestThatItDoes) {
  const Expr x = input("x", f32, {8});
  const std::string source = sources({x}, {tanh(x)})[0];
  const auto image = [&source](int architecture) {
    return cuda::build_kernel(source, architecture, cuda::DiskCache({})).image;
  };
  const int newest = cuda::compiled_architecture(990);
  EXPECT_GE(newest, 120);
  EXPECT_TRUE(contains(image(990), ".target sm_" + std::to_string(newest) + "\n"));
  EXPECT_TRUE(contains(image(kHopper + 1), ".target sm_90\n"));
}

void compile_at_exit() {
  try {
    cuda::build_kernel("__global__ void kernel(float* x) { *x = tanhf(*x); }", kHopper,
                       cuda::DiskCache({}));
    std::cerr << "compiled\n";
  } catch (const DeviceError& error) {
    std::cerr << error.what() << '\n';
  }
}

TEST(Nvrtc, CompilesInAnExitHandlerUntilItHasShutDown) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [] {
    std::atexit(compile_at_exit);
    compile_at_exit();
    std::atexit(compile_at_exit);
    std::exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0),
              "^compiled\ncompiled\nNVRTC cannot be used while the process exits\n$");
}

class NewerCard : public TargetTest {
  Target target() const override { return Target::cuda; }
};

TEST_F(NewerCard, RunsKernelsAndProductsFromPtx) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [this] {
    setenv("MURICEA_CUDA_ARCHITECTURE", std::to_string(kOldest).c_str(), 1);
    const Expr x = input("x", f32, {1024, 1024});
    const Expr narrow = cast(x, bf16);
    const Machine compiled =
        machine(Graph({x}, {max(matmul(x, x) + 1), sum(softmax(x)), max(matmul(narrow, narrow))}));
    const Tensor operand = evaluate(ones(x.shape()));
    Doubles results;
    for (int run = 0; run < 3; ++run) {
      results.clear();
      for (const Tensor& result : compiled.run({operand})) results.push_back(result.item<double>());
    }
    std::exit(results == Doubles{1025, 1024, 1024} ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "^$");
}

TEST(Nvrtc, QuotesTheCompilersComplaint) {
  EXPECT_ERROR(
      DeviceError, "kernel.cu(2): error: identifier \"nonsense\"",
      cuda::build_kernel("__global__ void kernel() {\n nonsense; }", kHopper, cuda::DiskCache({})));
}

TEST(GeneratedSource, HoldsNoNamesSizesOrScalars) {
  const auto source = [](const std::string& name, std::int64_t rows, double scale) {
    const Expr x = input(name, f32, {rows, 512});
    return sources({x}, {named(softmax(x * scale), name)});
  };
  EXPECT_EQ(source("x", 64, 2), source("\"); trap(); //", 1001, NAN));
}

TEST(GeneratedSource, MovesSixteenBytesAtATimeAtOddSizesToo) {
  const Expr x = input("x", f32, {1001, 999});
  const Expr bias = input("bias", f32, {999});
  const std::string source = sources({x, bias}, {x + bias})[0];
  EXPECT_TRUE(contains(source, "FlatTile<Space<i32, 2, 2>, 256, 4,"));
  EXPECT_TRUE(contains(source, "load<f32, Pattern::dense>"));
  EXPECT_TRUE(contains(source, "store<f32, Pattern::dense>"));
}

}  // namespace
}  // namespace muricea::test
