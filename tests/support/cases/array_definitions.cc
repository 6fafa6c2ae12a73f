#include "muricea/tests/support/cases/array_definitions.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

namespace reference {

Array flip(const Array& x, const Sizes& axes) {
  return tabulate(x.dtype, x.shape, [&](Sizes point) {
    for (const std::int64_t axis : axes) point[axis] = x.shape[axis] - 1 - point[axis];
    return x.at(point);
  });
}

Array roll(const Array& x, std::int64_t shift, int axis) {
  return tabulate(x.dtype, x.shape, [&](Sizes point) {
    point[axis] = (point[axis] + x.shape[axis] - shift % x.shape[axis]) % x.shape[axis];
    return x.at(point);
  });
}

Array tile(const Array& x, const Sizes& repeats) {
  Sizes shape = x.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= repeats[axis];
  return tabulate(x.dtype, shape, [&](Sizes point) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) point[axis] %= x.shape[axis];
    return x.at(point);
  });
}

Array band(const Array& x, std::int64_t lowest, std::int64_t highest) {
  return tabulate(x.dtype, x.shape, [&](const Sizes& point) {
    const std::int64_t k = point.back() - point[point.size() - 2];
    return k >= lowest && k <= highest ? x.at(point) : 0;
  });
}

Array diagonal(const Array& x, std::int64_t k) {
  Sizes rows;
  for (std::int64_t row = 0; row < x.shape[x.shape.size() - 2]; ++row) {
    if (k >= -row && k < x.shape.back() - row) rows.push_back(row);
  }
  Sizes shape(x.shape.begin(), x.shape.end() - 1);
  shape.back() = std::ssize(rows);
  return tabulate(x.dtype, shape, [&](Sizes point) {
    point.back() = rows[point.back()];
    point.push_back(point.back() + k);
    return x.at(point);
  });
}

Array on_diagonal(const Array& vector, std::int64_t k) {
  const std::int64_t size = vector.shape[0] + std::abs(k);
  return tabulate(vector.dtype, {size, size}, [&](const Sizes& p) {
    return p[1] - p[0] == k ? vector.at({std::min(p[0], p[1])}) : 0;
  });
}

Array differences(const Array& x, int axis) {
  const std::int64_t length = std::max<std::int64_t>(x.shape[axis] - 1, 0);
  return map(x.dtype, {slice_from(x, axis, 1, length), slice_from(x, axis, 0, length)},
             [](const Values& v) { return v[0] - v[1]; });
}

Array slice_from(const Array& x, int axis, std::int64_t start, std::int64_t length) {
  Sizes shape = x.shape;
  shape[axis] = length;
  return tabulate(x.dtype, shape, [&](Sizes point) {
    point[axis] += start < 0 ? start + x.shape[axis] : start;
    return x.at(point);
  });
}

Array with_slice(const Array& x, int axis, std::int64_t start, const Array& values) {
  return tabulate(x.dtype, x.shape, [&](const Sizes& point) {
    Sizes own = point;
    own[axis] -= start < 0 ? start + x.shape[axis] : start;
    if (own[axis] < 0 || own[axis] >= values.shape[axis]) return x.at(point);
    for (std::size_t i = 0; i < own.size(); ++i) own[i] %= values.shape[i];
    return values.at(own);
  });
}

// Tabulates the product at every value of every letter, and then sums.
Array einsum(const std::string& equation, const std::vector<Array>& operands) {
  const std::size_t arrow = equation.find("->");
  std::istringstream inputs(equation.substr(0, arrow));
  std::vector<std::string> subscripts(operands.size());
  std::string letters = equation.substr(arrow + 2);
  const std::size_t kept = letters.size();
  std::map<char, std::int64_t> sizes;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::getline(inputs, subscripts[i], ',');
    for (std::size_t axis = 0; axis < subscripts[i].size(); ++axis) {
      const char letter = subscripts[i][axis];
      if (letters.find(letter) == std::string::npos) letters += letter;
      if (!sizes.contains(letter) || sizes[letter] == 1) sizes[letter] = operands[i].shape[axis];
    }
  }
  Sizes shape;
  Sizes summed;
  for (const char letter : letters) {
    if (shape.size() >= kept) summed.push_back(std::ssize(shape));
    shape.push_back(sizes[letter]);
  }

  const DType dtype = operands[0].dtype;
  const Array products = tabulate(dtype, shape, [&](const Sizes& point) {
    Value product = 1;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      Sizes own = operands[i].shape;
      for (std::size_t axis = 0; axis < own.size(); ++axis)
        own[axis] = point[letters.find(subscripts[i][axis])] % own[axis];
      product = multiply(product, operands[i].at(own), dtype);
    }
    return product;
  });
  return reduce(dtype, products, summed, false,
                [dtype](const Values& row) { return sum(row, dtype); });
}

}  // namespace reference
