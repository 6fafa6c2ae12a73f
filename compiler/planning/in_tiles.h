#pragma once

#include <string>
#include <vector>

#include "muricea/compiler/out_of_core/choose_regions.h"
#include "muricea/compiler/planning/place.h"

namespace muricea {

/// Plans work again, so that it runs out of core: in tiles, within a memory budget.
///
///     d = matmul(q, p) on cuda; argmin(d) on cuda   →   { matmul; argmin } in 20 tiles on cuda
///
/// On the accelerator this tiles all of its work, and every whole value then lives on the host.
/// Work for which no tile fits falls back to the host. On the host, it tiles only work that has
/// large intermediate values.
class Tiler {
 public:
  /// `shortage` describes the budget, for the reason of a fallback. The references must outlive
  /// this object.
  Tiler(Side side, std::size_t budget, std::string shortage, const PlanOptions& options,
        const Backends& backends, Counters& counters);

  Regions regions(const Program& program, const std::vector<Action>& placed) const {
    return {program, placed, out_of_core::Target::of(side_, backends_), budget_};
  }
  /// The estimated time of one run of these regions.
  double seconds(const Regions& regions) const;
  /// Returns the actions that run the regions. Transfers between them have yet to be added.
  std::vector<Action> actions(const Regions& regions) const;

 private:
  void add_in_tiles(const Regions& regions, std::size_t first, std::size_t end,
                    std::vector<Action>& actions) const;
  Compute untiled(const Regions& regions, std::size_t job, const std::string& reason) const;
  std::vector<std::shared_ptr<const Plan>> bodies_of(const Compute& compute,
                                                     const Loop& loop) const;
  Compute with_tiled_bodies(Compute compute, const Loop& loop) const;
  std::string too_small() const;

  Side side_;
  std::size_t budget_;
  std::string shortage_;
  const PlanOptions& options_;
  const Backends& backends_;
  Counters& counters_;
};

}  // namespace muricea
