#include "muricea/tests/support/neighbours.h"

namespace reference {

std::optional<std::int64_t> inside(std::int64_t at, std::int64_t size, Beyond beyond) {
  while (at < 0 || at >= size) {
    if (beyond == Beyond::constant) return std::nullopt;
    if (beyond == Beyond::clamp || size == 1) return at < 0 ? 0 : size - 1;
    if (beyond == Beyond::wrap) {
      at += at < 0 ? size : -size;
    } else {
      at = at < 0 ? -at : (size - 1) - (at - (size - 1));
    }
  }
  return at;
}

Array shift(const Array& x, const Sizes& offsets, const Rims& rims) {
  const std::size_t first = x.shape.size() - offsets.size();
  return tabulate(x.dtype, x.shape, [&](Sizes point) -> Value {
    for (std::size_t i = offsets.size(); i-- > 0;) {
      const auto at = inside(point[first + i] + offsets[i], x.shape[first + i], rims[i].beyond);
      if (!at) return rims[i].fill;
      point[first + i] = *at;
    }
    return x.at(point);
  });
}

}  // namespace reference

namespace muricea::test {

Border border_of(const reference::Rims& rims) {
  std::vector<Border> borders;
  for (const auto& [beyond, fill] : rims) {
    const std::vector all = {Border::constant(fill), Border::clamp, Border::mirror, Border::wrap};
    borders.push_back(all[static_cast<std::size_t>(beyond)]);
  }
  return borders;
}

}  // namespace muricea::test
