#include "muricea/ops/einsum/equation.h"

#include <algorithm>
#include <optional>
#include <string>

namespace muricea {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kArrow = "->";

std::string label_text(int label) {
  return label < kMaxRank ? format("axis {} of \"...\"", label - kMaxRank)
                          : format("'{}'", kLetters[label - kMaxRank]);
}

// The labels of one operand or of the result, as they are written.
struct Subscripts {
  Labels letters;
  /// The number of letters before the "...", if there is one.
  std::optional<int> ellipsis;

  Labels with_broadcast_axes(int count) const {
    Labels all = letters;
    for (int label = kMaxRank - 1; label >= kMaxRank - count; --label)
      all.insert(all.begin() + ellipsis.value_or(0), label);
    return all;
  }
};

class EquationReader {
 public:
  EquationReader(const Call& call, std::string_view text) : call_(call), text_(text) {
    equation_.sizes.fill(1);
  }

  Equation read() && {
    const std::size_t arrow = text_.find(kArrow);
    std::string_view inputs = text_.substr(0, arrow);
    const auto count = static_cast<std::size_t>(std::ranges::count(inputs, ',')) + 1;
    if (count != call_.operands().size())
      refuse(format("it is for {} operands, and there are {}", count, call_.operands().size()));
    for (const Expr& x : call_.operands()) {
      const std::string_view own = inputs.substr(0, inputs.find(','));
      add_operand(own, x.shape());
      inputs.remove_prefix(std::min(own.size() + 1, inputs.size()));
    }
    equation_.result = arrow == std::string_view::npos
                           ? implied_result()
                           : stated_result(text_.substr(arrow + kArrow.size()));
    call_.require_rank(static_cast<int>(equation_.result.size()));
    return std::move(equation_);
  }

 private:
  [[noreturn]] void refuse(const std::string& fault) const {
    call_.refuse<ShapeError>("\"{}\": {}", printable(text_), fault);
  }

  Subscripts subscripts_of(std::string_view part) const {
    Subscripts found;
    for (std::size_t i = 0; i < part.size(); ++i) {
      if (const std::size_t letter = kLetters.find(part[i]); letter != std::string_view::npos) {
        found.letters.push_back(kMaxRank + static_cast<int>(letter));
      } else if (part.substr(i).starts_with(kEllipsis) && !found.ellipsis) {
        found.ellipsis = static_cast<int>(found.letters.size());
        i += kEllipsis.size() - 1;
      } else if (part[i] != ' ') {
        refuse(format(R"("{}" may hold only letters, and "..." once)", printable(part)));
      }
    }
    return found;
  }

  void add_operand(std::string_view part, const Shape& shape) {
    const std::size_t number = equation_.operands.size();
    const Subscripts written = subscripts_of(part);
    const int unlabelled = shape.rank() - static_cast<int>(written.letters.size());
    if (unlabelled < 0 || (unlabelled > 0 && !written.ellipsis))
      refuse(format("operand {} has {} axes, and \"{}\" does not fit them", number, shape.rank(),
                    part));
    broadcast_rank_ = std::max(broadcast_rank_, unlabelled);

    const Labels& labels = equation_.operands.emplace_back(written.with_broadcast_axes(unlabelled));
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int label = labels[axis];
      ++uses_[label];
      const auto first = static_cast<int>(std::ranges::find(labels, label) - labels.begin());
      if (shape[axis] != shape[first]) {
        refuse(format("operand {} repeats {} for axes of the sizes {} and {}", number,
                      label_text(label), shape[first], shape[axis]));
      }
      std::int64_t& size = equation_.sizes[label];
      if (size == 1) size = shape[axis];
      if (shape[axis] != size && shape[axis] != 1) {
        refuse(format("{} has size {} in operand {}, and {} in an earlier one", label_text(label),
                      shape[axis], number, size));
      }
    }
  }

  Labels implied_result() const {
    Subscripts single;
    for (int label = kMaxRank; label < kLabelCount; ++label) {
      if (uses_[label] == 1) single.letters.push_back(label);
    }
    return single.with_broadcast_axes(broadcast_rank_);
  }

  Labels stated_result(std::string_view part) const {
    const Subscripts written = subscripts_of(part);
    if (broadcast_rank_ > 0 && !written.ellipsis)
      refuse("the result needs a \"...\" for the axes that it stands for in the operands");
    for (const int label : written.letters) {
      if (uses_[label] == 0) refuse(format("no operand has the result's {}", label_text(label)));
      if (std::ranges::count(written.letters, label) > 1)
        refuse(format("the result repeats {}", label_text(label)));
    }
    return written.with_broadcast_axes(broadcast_rank_);
  }

  const Call& call_;
  std::string_view text_;
  Equation equation_ = {};
  /// The number of axes that have each label.
  std::array<int, kLabelCount> uses_ = {};
  /// The most axes that a "..." stands for.
  int broadcast_rank_ = 0;
};

}  // namespace

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const int label : labels) set[label] = true;
  return set;
}

Equation read_equation(const Call& call, std::string_view text) {
  return EquationReader(call, text).read();
}

}  // namespace muricea
