#include "muricea/examples/support/loss_curve.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <numeric>
#include <ostream>
#include <string>
#include <system_error>

namespace examples {
namespace {

// The edges of the plot, in pixels.
constexpr double kLeft = 64;
constexpr double kRight = 700;
constexpr double kTop = 44;
constexpr double kBottom = 350;

// Returns a spacing of 1, 2 or 5 times a power of ten, such that at most ten ticks cover the range.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 10)));
  for (const double factor : {1, 2, 5}) {
    if (range <= 10 * factor * power) return factor * power;
  }
  return 10 * power;
}

class Plot {
 public:
  Plot(std::ostream& out, double length, double highest_loss)
      : out_(out),
        length_(length),
        loss_step_(tick_step(highest_loss)),
        top_(std::ceil(highest_loss / loss_step_) * loss_step_) {}

  void axes(const std::string& unit, const std::string& run) const {
    for (int tick = 0; tick * loss_step_ < top_ + loss_step_ / 2; ++tick) {
      const double loss = tick * loss_step_;
      out_ << "<path stroke='#ddd' d='M" << kLeft << ' ' << y(loss) << 'H' << kRight << "'/>\n";
      label(kLeft - 8, y(loss) + 4, "end", loss);
    }
    const double spacing = std::max(1.0, tick_step(length_));
    for (int tick = 0; tick * spacing <= length_; ++tick) {
      label(x(tick * spacing), kBottom + 20, "middle", std::llround(tick * spacing));
    }
    label((kLeft + kRight) / 2, kBottom + 40, "middle", unit);
    label(kLeft, kTop - 18, "start", "Training loss: of each step, and the mean of each " + run);
  }

  /// Draws a line through the values, each of which covers `width` of the axis. The last may cover
  /// less.
  void line(const std::vector<float>& values, double width, const char* style) const {
    out_ << "<polyline fill='none' " << style << " points='";
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double start = static_cast<double>(i) * width;
      out_ << x((start + std::min(start + width, length_)) / 2) << ',' << y(values[i]) << ' ';
    }
    out_ << "'/>\n";
  }

 private:
  double x(double time) const { return kLeft + (kRight - kLeft) * time / length_; }
  double y(double loss) const { return kBottom - (kBottom - kTop) * loss / top_; }

  template <class Text>
  void label(double left, double down, const char* anchor, const Text& text) const {
    out_ << "<text x='" << left << "' y='" << down << "' text-anchor='" << anchor << "'>" << text
         << "</text>\n";
  }

  std::ostream& out_;
  double length_;
  double loss_step_;
  double top_;
};

}  // namespace

void save_loss_curve(const std::filesystem::path& path, const std::vector<float>& losses,
                     std::int64_t steps_per_mean, CurveAxis axis) {
  std::vector<float> means;
  for (auto first = losses.begin(); first != losses.end();) {
    const std::int64_t count = std::min(steps_per_mean, losses.end() - first);
    means.push_back(std::accumulate(first, first + count, 0.0F) / static_cast<float>(count));
    first += count;
  }
  const float highest = std::max(std::ranges::max(losses), 1e-6F);

  std::ofstream out(path);
  out.precision(5);
  out << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 400' font-family='sans-serif' "
         "font-size='13'>\n<rect width='720' height='400' fill='white'/>\n"
         "<marker id='dot' viewBox='-1 -1 2 2' markerWidth='3' markerHeight='3'>"
         "<circle r='1' fill='#14507d'/></marker>\n";
  const bool in_epochs = axis == CurveAxis::epochs;
  const auto run = static_cast<double>(steps_per_mean);
  const double unit = in_epochs ? run : 1;
  const Plot plot(out, static_cast<double>(losses.size()) / unit, highest);
  plot.axes(in_epochs ? "epochs" : "steps", in_epochs ? "epoch" : std::to_string(steps_per_mean));
  plot.line(losses, 1 / unit, "stroke='#9cc3e0' stroke-width='0.6'");
  plot.line(means, run / unit, "stroke='#14507d' stroke-width='2' style='marker:url(#dot)'");
  out << "</svg>\n";
  out.close();
  if (!out)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace examples
