#include "muricea/backends/cuda/attention/source.h"

#include <array>

#include "muricea/backends/cuda/attention/change_source.h"
#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// Without a change, the kernels find the largest score before they scale it. That takes a scale
// that keeps the order, and neither overflows nor vanishes.
std::optional<Attention::Change> change_of(const Attention& attention) {
  if (attention.change || (attention.scale > 0x1p-64 && attention.scale <= 1))
    return attention.change;
  Shape space = attention.batch;
  for (const std::int64_t size : {attention.queries, attention.keys}) space.push_back(size);
  return Attention::Change{{space, space.rank(), {{step::Result{}, f32}}}, 0};
}

std::string kernel(std::string_view headers, std::string_view types, std::string_view attributes,
                   std::string_view call) {
  return format(R"({}using namespace mu;
using namespace mu::attention;
{}
extern "C" __global__ void {} {}(
    const __grid_constant__ Problem problem, const __grid_constant__ Change change) {{
  {};
}}
)",
                headers, types, attributes, kKernelName, call);
}

}  // namespace

AttentionSource::AttentionSource(const Attention& attention) : attention_(attention) {
  if (const std::optional<Attention::Change> change = change_of(attention)) {
    // As in a reduction's rows, no load can take its index from a position in the space.
    const Tiled tiled = {
        change->steps, {.kind = Template::rows, .wide_indices = needs_wide_indices(change->steps)}};
    change_.emplace(*change, tiled, Arguments(tiled));
  }
}

std::string AttentionSource::change_type(const AttentionTiles& tiles) const {
  if (!change_) return "using Change = NoChange;\n";
  return change_source(attention_, change_->given, change_->tiled, change_->arguments, tiles);
}

std::string AttentionSource::of_pass(const AttentionTiles& tiles) const {
  constexpr std::array kPasses = {"forward", "queries", "keys", "values", "keys_and_values"};
  const bool is_forward = tiles.pass == AttentionPass::forward;
  const std::string config =
      format("Config<{}, Pass::{}, {}, {}, {}, {}, {}, {}, {}, {}>", attention_.dtype,
             kPasses.at(static_cast<std::size_t>(tiles.pass)), compiled_width(attention_.width),
             compiled_width(attention_.value_width), tiles.own_rows, tiles.tile_rows, tiles.slices,
             tiles.bands, tiles.stages, tiles.aligned);
  constexpr std::array kMerges = {"none", "in_cluster", "in_memory"};
  std::string attributes =
      format("__launch_bounds__({}, {})", tiles.threads, tiles.resident_blocks);
  if (tiles.merge == AttentionMerge::in_cluster)
    attributes += format(" __cluster_dims__(1, {}, 1)", tiles.parts);
  return kernel(format("{}#include \"attention/{}_engine.cuh\"\n#include \"attention/{}.cuh\"\n",
                       tiles.slices > 1 ? "#define MU_MAY_ALIAS\n" : "",
                       tiles.on_hopper ? "hopper" : "ampere", is_forward ? "forward" : "backward"),
                format("using Engine = {}Engine<{}>;\n{}", tiles.on_hopper ? "Hopper" : "Ampere",
                       config, change_type(tiles)),
                attributes,
                is_forward ? format("forward<Engine, Merge::{}>(problem, change)",
                                    kMerges.at(static_cast<std::size_t>(tiles.merge)))
                           : "backward<Engine>(problem, change)");
}

std::string AttentionSource::of_parts() const {
  return kernel("#include \"attention/change.cuh\"\n#include \"attention/partial_results.cuh\"\n",
                "using Change = NoChange;\n", format("__launch_bounds__({})", kWidestAttention),
                format("merge_parts<{}>(problem)", attention_.dtype));
}

std::vector<std::uint64_t> AttentionSource::bind_change(const Operands& operands) const {
  if (!change_) return {0};
  std::vector<std::uint64_t> words;
  change_->arguments.append_to(words, operands, /*combining=*/false);
  return words;
}

}  // namespace muricea::cuda
