#include "muricea/backends/cpu/interpreter/chain.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace muricea::cpu {
namespace {

// Returns the link for an op whose operand number `side` is the running value.
std::optional<Link> link_for(std::optional<Opcode> opcode, int side) {
  if (opcode == Opcode::add) return Link::add;
  if (opcode == Opcode::multiply) return Link::multiply;
  if (opcode == Opcode::subtract) return side == 0 ? Link::subtract : Link::subtract_from;
  return std::nullopt;
}

// The operands of a single op and of a pair are already in the order that a chain takes them.
std::vector<Link> links_of(const call::Map& map) {
  if (!map.links.empty()) return map.links;
  const std::optional<Link> first = link_for(map.pair ? map.pair->inner : map.opcode, 0);
  if (!first) return {};
  if (!map.pair) return {*first};
  const std::optional<Link> second = link_for(map.pair->outer, map.pair->swapped ? 1 : 0);
  return second ? std::vector{*first, *second} : std::vector<Link>{};
}

}  // namespace

int ops_as_chain(const BlockCall& call) {
  return static_cast<int>(links_of(std::get<call::Map>(call.what)).size());
}

std::optional<BlockCall> chained(const BlockCall& start, const BlockCall& op, int side,
                                 const BlockCall* product, const KernelSet& kernels) {
  const auto& first = std::get<call::Map>(start.what);
  std::optional<Link> link = link_for(std::get<call::Map>(op.what).opcode, side);
  if (product != nullptr) {
    if (link != Link::add && link != Link::subtract) return std::nullopt;
    link = link == Link::add ? Link::add_product : Link::subtract_product;
  }
  call::Map chain{
      .loop = nullptr, .splat = first.splat, .all_of = first.all_of, .links = links_of(first)};
  Registers arguments = start.arguments;
  auto used = std::ranges::find(arguments, kNoRegister) - arguments.begin();
  if (!link || !chain.all_of || chain.links.empty() ||
      used + (product != nullptr ? 2 : 1) > std::ssize(arguments))
    return std::nullopt;

  const auto append = [&](const BlockCall& from, int argument) {
    chain.splat |= (std::get<call::Map>(from.what).splat >> argument & 1) << used;
    arguments[used++] = from.arguments[argument];
  };
  if (product != nullptr) {
    append(*product, 0);
    append(*product, 1);
  } else {
    append(op, 1 - side);
  }
  chain.loop = kernels.chain(*chain.all_of);
  chain.links.push_back(*link);
  return BlockCall{std::move(chain), arguments};
}

}  // namespace muricea::cpu
