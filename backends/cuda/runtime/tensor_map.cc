#include "muricea/backends/cuda/runtime/tensor_map.h"

#include "muricea/core/layout.h"

namespace muricea::cuda {

TensorMap tensor_map_of(const TiledArray& array, const Context& context) {
  constexpr std::size_t kBoxBytes = 128;
  // A map has the last axis first, and no stride for it.
  std::array<cuuint64_t, 5> sizes = {static_cast<cuuint64_t>(array.columns)};
  std::array<cuuint64_t, 4> strides = {};
  for (std::size_t i = 0; i < array.axes.size(); ++i) {
    const auto [size, stride] = array.axes[i];
    sizes[i + 1] = stride != 0 ? size : 1;
    strides[i] = stride != 0 ? byte_size(array.dtype, stride) : kBoxBytes;
  }
  const std::size_t element = size_of(array.dtype);
  const std::array<cuuint32_t, 5> box = {static_cast<cuuint32_t>(kBoxBytes / element),
                                         static_cast<cuuint32_t>(array.box_rows), 1, 1, 1};
  std::array<cuuint32_t, 5> steps = {1, 1, 1, 1, 1};
  std::array<int, 3> firsts = {};
  std::array<int, 3> lasts = {};
  for (std::size_t i = 0; i < array.windows.size(); ++i) {
    firsts[i] = array.windows[i].first;
    lasts[i] = array.windows[i].last;
    steps[i + 1] = array.windows[i].stride;
  }
  TensorMap map = {};
  const auto encode = [&](auto function, std::size_t rank, auto... shape_of_a_box) {
    return function(reinterpret_cast<CUtensorMap*>(&map),
                    element == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16,
                    rank, const_cast<std::byte*>(array.data), sizes.data(), strides.data(),
                    shape_of_a_box..., steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                    CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  const Driver& driver = context.driver();
  context.check(array.windows.empty() ? encode(driver.make_tensor_map, sizes.size(), box.data())
                                      : encode(driver.make_window_map, array.windows.size() + 2,
                                               firsts.data(), lasts.data(), box[0], box[1]),
                "describing an array to the copy engine");
  return map;
}

}  // namespace muricea::cuda
