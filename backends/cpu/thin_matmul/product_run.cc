#include "muricea/backends/cpu/thin_matmul/product_run.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cpu/thin_matmul/weights_writer.h"

namespace muricea::cpu {
namespace {

using Source = jit::LoopSource;

class ProductWriter {
 public:
  ProductWriter(const ThinProduct& product, const Stretch& stretch, const RunShape& shape)
      : product_(product),
        stretch_(stretch),
        shape_(shape),
        builder_(stretch, product.line_axes, shape.takes_strips) {}

  std::optional<RunProgram> run() && {
    find_vectors();
    WeightsWriter writer(product_, stretch_, builder_);
    for (Vector& vector : vectors_) {
      for (int line = 0; line < shape_.lines; ++line) {
        const std::optional<int> weights = writer.values(*vector.store, on(line, vector));
        if (!weights) return std::nullopt;
        vector.weights.push_back(*weights);
      }
    }
    if (shape_.rows == 0) {
      write_weights();
    } else {
      product_.has_columns ? sum_along_lines() : sum_across_lines();
    }
    return std::move(builder_).finish();
  }

 private:
  struct Vector {
    const Store* store;
    RunBuilder::Point point;
    /// For each line, the statement that gives them.
    std::vector<int> weights = {};
  };

  // Vectors that are unpacked from the same bytes follow each other, so that few values wait.
  void find_vectors() {
    const Fused& fused = stretch_.weights;
    const int rank = fused.space.rank();
    const std::int64_t count = sub_shape(fused.space, product_.line_axes + 1, rank).count();
    for (std::int64_t first = 0; first < count; first += stretch_.points) {
      RunBuilder::Point point = {};
      for (std::int64_t axis = rank - 1, rest = first; rest > 0; --axis) {
        point[axis] = rest % fused.space[static_cast<int>(axis)];
        rest /= fused.space[static_cast<int>(axis)];
      }
      for (const Store& store : fused.stores) vectors_.push_back({&store, point});
    }
    const Step& largest = *std::ranges::max_element(fused.steps, {}, [&](const Step& step) {
      return step.is<step::Load>() ? distinct_indices(fused.space, step.map) : 0;
    });
    std::ranges::stable_sort(vectors_, {}, [&](const Vector& vector) {
      return RunBuilder::index(largest.map, vector.point);
    });
  }

  RunBuilder::Point on(int line, const Vector& vector) const {
    RunBuilder::Point point = vector.point;
    point[product_.line_axes - 1] = line * shape_.spacing;
    return point;
  }

  int factor(int row, int line, const Vector& vector) {
    IndexMap map = product_.term_of(vector.store->map);
    map.offset += row * shape_.left_pitch;
    return builder_.operand(product_.left_input, f32, map, on(line, vector));
  }

  int sum(int row, int line, const Vector& vector) {
    IndexMap map = product_.sum_of(vector.store->map);
    map.offset += row * shape_.sums_pitch;
    return builder_.operand(RunPointer::kSums, f32, map, on(line, vector));
  }

  void write_weights() {
    for (const Vector& vector : vectors_) {
      const int place = builder_.operand(RunPointer::kSums, f32, vector.store->map, vector.point);
      builder_.append({Source::Write{place}, {vector.weights[0]}});
    }
  }

  // With several rows, the lines share each load of the left operand. With one there are loads to
  // spare, so a line is finished before the next needs registers for its scales.
  void sum_along_lines() {
    const int together = shape_.rows > 1 ? shape_.lines : 1;
    for (int first = 0; first < shape_.lines; first += together) {
      for (const Vector& vector : vectors_) {
        const auto chain = static_cast<int>((&vector - vectors_.data()) % shape_.chains);
        for (int row = 0; row < shape_.rows; ++row) {
          const int factors = builder_.append({Source::Read{factor(row, first, vector)}});
          for (int line = first; line < first + together; ++line) {
            builder_.append({Source::SumOfProducts{sum(row, line, vector), shape_.adds, chain},
                             {vector.weights[line], factors}});
          }
        }
      }
    }
  }

  // Two vectors share each load of the left operand.
  void sum_across_lines() {
    constexpr std::size_t kTogether = 2;
    for (std::size_t first = 0; first < vectors_.size(); first += kTogether) {
      const auto some =
          std::span(vectors_).subspan(first, std::min(kTogether, vectors_.size() - first));
      for (int row = 0; row < shape_.rows; ++row) {
        std::vector<int> factors(shape_.lines);
        for (int line = 0; line < shape_.lines; ++line)
          factors[line] = builder_.append({Source::Read{factor(row, line, some[0])}});
        for (const Vector& vector : some) {
          int total = builder_.append({Source::Read{sum(row, 0, vector)}});
          for (int line = 0; line < shape_.lines; ++line) {
            total = builder_.append(
                {Source::Special::multiply_add, {vector.weights[line], factors[line], total}});
          }
          builder_.append({Source::Write{sum(row, 0, vector)}, {total}});
        }
      }
    }
  }

  const ThinProduct& product_;
  const Stretch& stretch_;
  RunShape shape_;
  RunBuilder builder_;
  std::vector<Vector> vectors_;
};

}  // namespace

std::optional<RunProgram> product_run(const ThinProduct& product, const Stretch& stretch,
                                      const RunShape& shape) {
  return ProductWriter(product, stretch, shape).run();
}

std::optional<LineLayout> usable_layout(const ThinProduct& product, const KernelSet& kernels) {
  for (int lanes = kernels.vector_bytes / 4; kernels.has_native_loops && lanes >= kFewestLanes;
       lanes /= 2) {
    std::optional<LineLayout> layout = line_layout(product, lanes);
    const auto can_write = [&](const Stretch& stretch) {
      return product_run(product, stretch, {.lines = 1, .spacing = 0, .rows = 1}).has_value();
    };
    if (layout && std::ranges::all_of(layout->stretches, can_write)) return layout;
  }
  return std::nullopt;
}

}  // namespace muricea::cpu
