#include "muricea/compiler/out_of_core/choose_regions.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "muricea/compiler/out_of_core/search.h"

namespace muricea {
namespace {

// A large value that is stored whole takes memory, which is priced as time. When tiling for an
// accelerator, the price is that of touching new pages. When tiling on the host, where saving
// memory is the only purpose of tiles, it is far higher.
constexpr double kParkedBytesPerSecond = 10e9;
constexpr double kHostSecondsPerBudget = 0.25;
// Any tiling is preferred to a fallback.
constexpr double kFallbackSeconds = 1e6;

// The search tries every range up to this length, so a long program is limited to shorter regions.
std::size_t longest_region(std::size_t jobs) { return std::clamp<std::size_t>(1024 / jobs, 4, 32); }

// Parts of a concatenation that share a kernel are separated, since a tile of an output has to be
// one box.
std::vector<Fused> with_separate_parts(const Instruction& whole) {
  const std::vector<Fused>& pieces = std::get<Pieces>(whole.operation).pieces;
  if (whole.outputs.size() > 1) return pieces;
  std::vector<Fused> parts;
  for (const Fused& piece : pieces) {
    for (const Store& store : piece.stores) {
      Fused part = piece;
      part.stores = {store};
      parts.push_back(without_dead_steps(std::move(part)));
    }
  }
  return parts;
}

// Makes an instruction of one piece, with only the operands that it touches, since the whole may
// have thousands.
Instruction piece_of(const Program& program, const Instruction& whole, Fused fused) {
  Instruction piece = {Fused{}, {}, {}, whole.label, {}, whole.checks_indices};
  for (Step& step : fused.steps) {
    if (int* input = step.input()) *input = piece.input_number(whole.inputs[*input]);
  }
  for (Store& store : fused.stores) {
    const ValueId value = whole.outputs[store.output];
    if (std::ranges::count(piece.outputs, value) == 0) piece.outputs.push_back(value);
    store.output =
        static_cast<int>(std::ranges::find(piece.outputs, value) - piece.outputs.begin());
  }
  piece.operation = std::move(fused);
  piece.work = measure(program, piece);
  return piece;
}

}  // namespace

Regions::Regions(const Program& program, const std::vector<Action>& placed,
                 const out_of_core::Target& target, std::size_t budget)
    : program_(program), target_(target), budget_(budget), last_reader_(program.values.size()) {
  for (const Action& action : placed) {
    if (const auto* compute = std::get_if<Compute>(&action)) add_jobs(*compute);
  }
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    for (const ValueId input : jobs_[job].instruction.inputs) last_reader_[input] = job;
  }
  for (const ValueId output : program.outputs) last_reader_[output] = jobs_.size();
  if (!jobs_.empty()) choose_ranges();
}

out_of_core::Region Regions::region(std::size_t first, std::size_t end) const {
  return {program_, std::span(jobs_).subspan(first, end - first),
          [this, end](ValueId value) { return last_reader_[value] >= end; }};
}

void Regions::add_jobs(const Compute& compute) {
  const Operation& operation = compute.work_in(program_).operation;
  const bool is_users_code = std::holds_alternative<Inspection>(operation) ||
                             std::holds_alternative<CustomCall>(operation);
  const bool is_made_up = compute.merged && !std::holds_alternative<MatmulChain>(operation);
  const bool stays =
      target_.side == Side::host && (is_made_up || is_users_code || loop_in(operation) != nullptr);
  if (compute.side != target_.side || stays) {
    jobs_.emplace_back(program_, compute.work_in(program_));
    sources_.push_back({&compute, compute.instruction, false});
    return;
  }
  for (std::size_t i = compute.instruction; i < compute.instruction + compute.count; ++i) {
    const Instruction& instruction = program_.instructions[i];
    std::vector<out_of_core::Job> own;
    const auto* pieces = std::get_if<Pieces>(&instruction.operation);
    if (pieces != nullptr && target_.side == Side::device && instruction.work.bytes > budget_ / 2) {
      for (const Fused& fused : with_separate_parts(instruction)) {
        own.emplace_back(program_, piece_of(program_, instruction, fused), /*piece=*/true);
      }
    }
    if (own.empty() ||
        std::ranges::any_of(own, [](const auto& job) { return job.footprint.opaque; })) {
      own = {out_of_core::Job(program_, instruction)};
    }
    for (out_of_core::Job& job : own) {
      jobs_.push_back(std::move(job));
      sources_.push_back({&compute, i, true});
    }
  }
}

bool Regions::is_large(ValueId value) const {
  return program_.values[value].bytes() > budget_ && last_reader_[value] < jobs_.size();
}

double Regions::parking_seconds(const out_of_core::Region& region) const {
  double bytes = 0;
  for (const out_of_core::Job& job : region.jobs) {
    for (const ValueId value : job.instruction.outputs) {
      if (is_large(value) && region.is_needed(value))
        bytes += static_cast<double>(program_.values[value].bytes());
    }
  }
  return target_.side == Side::host ? bytes / static_cast<double>(budget_) * kHostSecondsPerBudget
                                    : bytes / kParkedBytesPerSecond;
}

// The cheapest way to run the first n jobs is the cheapest way to run fewer of them, followed by
// one more range.
void Regions::choose_ranges() {
  struct Way {
    double cost = 0;
    Range last = {};
    double seconds = 0;
  };
  std::vector<Way> best(1);
  for (std::size_t end = 1; end <= jobs_.size(); ++end) {
    const double alone =
        target_.side == Side::host
            ? out_of_core::work_seconds(jobs_[end - 1].instruction.work, target_.speed)
            : kFallbackSeconds;
    Way way = {best.back().cost + alone + parking_seconds(region(end - 1, end)),
               {end - 1, end, false},
               best.back().seconds};
    const std::size_t earliest = end - std::min(end, longest_region(jobs_.size()));
    for (std::size_t length = 1; length <= end - earliest && sources_[end - length].can_tile;
         ++length) {
      const std::size_t first = end - length;
      const out_of_core::Region candidate = region(first, end);
      const auto hides = [&](const auto& entry) {
        return is_large(entry.first) && !candidate.is_needed(entry.first);
      };
      if (target_.side == Side::host && std::ranges::none_of(candidate.inner, hides)) continue;
      const auto choice =
          out_of_core::quickest_nest(candidate, target_, static_cast<double>(budget_));
      if (!choice) break;
      const double cost = best[first].cost + choice->price.seconds + parking_seconds(candidate);
      if (cost < way.cost)
        way = {cost, {first, end, true}, best[first].seconds + choice->price.seconds};
    }
    best.push_back(way);
  }
  seconds_ = best.back().seconds;
  for (std::size_t end = jobs_.size(); end > 0; end = ranges_.back().first)
    ranges_.push_back(best[end].last);
  std::ranges::reverse(ranges_);
}

}  // namespace muricea
