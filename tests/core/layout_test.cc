#include "muricea/core/layout.h"

#include <algorithm>
#include <numeric>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using Indices = std::vector<std::int64_t>;

// The index of every point, in row-major order.
Indices enumerate(const Shape& space, const IndexMap& map) {
  Indices indices;
  reference::tabulate(i64, {space.begin(), space.end()}, [&](const reference::Sizes& point) {
    indices.push_back(
        std::inner_product(point.begin(), point.end(), map.strides.begin(), map.offset));
    return 0;
  });
  return indices;
}

class IndexMaps : public testing::Test {
 protected:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  Shape random_shape() {
    Shape shape;
    for (std::int64_t axes = between(0, 3); axes > 0; --axes) shape.push_back(between(1, 4));
    return shape;
  }

  // Its lowest index is at least 0.
  IndexMap random_map(const Shape& space) {
    IndexMap map;
    for (int axis = 0; axis < space.rank(); ++axis) map.strides[axis] = between(-4, 6);
    map.offset = between(0, 2) - std::ranges::min(enumerate(space, map));
    return map;
  }

 private:
  std::mt19937_64 random_{1};
};

TEST_F(IndexMaps, ComposeToTheSameIndicesOrNotAtAll) {
  int composed = 0;
  for (int i = 0; i < 5000; ++i) {
    const Shape space = random_shape();
    const Shape shape = random_shape();
    const IndexMap outer = random_map(space);
    const IndexMap inner = random_map(shape);
    if (index_range(space, outer).highest >= shape.count()) continue;
    const auto both = compose(space, outer, shape, inner);
    if (!both) continue;
    Indices expected = enumerate(space, outer);
    for (std::int64_t& index : expected) index = enumerate(shape, inner).at(index);
    ASSERT_EQ(enumerate(space, *both), expected);
    ++composed;
  }
  EXPECT_GT(composed, 500);
}

TEST_F(IndexMaps, AreWalkedInRunsFromAnyStart) {
  for (int i = 0; i < 1000; ++i) {
    const Shape space = random_shape();
    const IndexMap map = random_map(space);
    const Indices all = enumerate(space, map);
    const std::int64_t start = between(0, space.count() - 1);
    const std::int64_t count = between(0, space.count() - start);
    Indices walked(count);
    for_each_run(
        space, map, start, count,
        [&](std::int64_t done, std::int64_t index, std::int64_t stride, std::int64_t length) {
          for (std::int64_t j = 0; j < length; ++j) walked.at(done + j) = index + j * stride;
        });
    ASSERT_EQ(walked, Indices(all.begin() + start, all.begin() + start + count));
    ASSERT_EQ(index_at(space, map, start), all[start]);
  }
}

TEST_F(IndexMaps, ThatOverlapDoNotVisitEachOnce) {
  EXPECT_TRUE(visits_each_once({2, 5, 3}, {.offset = 1, .strides = {-1, 0, 2}}, 6));
  EXPECT_FALSE(visits_each_once({2, 2}, {.strides = {1, 1}}, 4));
  EXPECT_FALSE(visits_each_once({2, 2}, {.strides = {2, 1}}, 6));
}

}  // namespace
}  // namespace muricea::test
