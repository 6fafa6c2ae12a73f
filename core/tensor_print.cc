#include <ostream>
#include <string>
#include <vector>

#include "muricea/core/scalar.h"
#include "muricea/core/tensor_data.h"

namespace muricea {
namespace {

constexpr std::int64_t kShownWhole = 1000;
constexpr std::int64_t kShownAtEachEnd = 3;

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : tensor_(tensor.device().is_cpu() ? tensor : host_copy(tensor)),
        abridged_(tensor.shape().count() > kShownWhole) {}

  std::string text() {
    // The first round finds the widest element, so that the second can line the columns up.
    std::string lines = block(0, 0);
    return tensor_.shape().rank() > 1 ? block(0, 0) : lines;
  }

 private:
  std::string element(std::int64_t index) {
    const std::int64_t offset = index * static_cast<std::int64_t>(size_of(tensor_.dtype()));
    const std::string shown =
        to_string(Scalar(tensor_.dtype(), static_cast<const std::byte*>(tensor_.data()) + offset));
    width_ = std::max(width_, shown.size());
    return tensor_.shape().rank() > 1 ? std::string(width_ - shown.size(), ' ') + shown : shown;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the rank
  std::string block(int axis, std::int64_t first) {
    const Shape& shape = tensor_.shape();
    if (axis == shape.rank()) return element(first);
    const int inner_rank = shape.rank() - 1 - axis;
    const std::string separator =
        inner_rank == 0 ? ", " : "," + std::string(inner_rank, '\n') + std::string(axis + 1, ' ');
    std::string text = "[";
    for (std::int64_t i = 0; i < shape[axis]; ++i) {
      if (i > 0) text += separator;
      if (abridged_ && i == kShownAtEachEnd && shape[axis] > 2 * kShownAtEachEnd) {
        text += "..." + separator;
        i = shape[axis] - kShownAtEachEnd;
      }
      text += block(axis + 1, first + i * tensor_.strides()[axis]);
    }
    return text + "]";
  }

  Tensor tensor_;
  bool abridged_;
  std::size_t width_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  const std::string values = tensor.shape().count() == 0 ? "[]" : Printer(tensor).text();
  return out << tensor.dtype() << tensor.shape()
             << (values.find('\n') == std::string::npos ? ' ' : '\n') << values;
}

}  // namespace muricea
