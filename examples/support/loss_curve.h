#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace examples {

/// What a curve's horizontal axis counts.
enum class CurveAxis : std::uint8_t { epochs, steps };

/// Draws each step's loss, and the mean of each run of `steps_per_mean`, as SVG. If the axis counts
/// epochs, such a run is one. The losses have to be finite.
void save_loss_curve(const std::filesystem::path& path, const std::vector<float>& losses,
                     std::int64_t steps_per_mean, CurveAxis axis = CurveAxis::epochs);

}  // namespace examples
