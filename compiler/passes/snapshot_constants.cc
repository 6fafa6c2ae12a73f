#include "muricea/compiler/passes/snapshot_constants.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "muricea/core/base/log.h"
#include "muricea/core/base/process_mutex.h"
#include "muricea/core/tensor_data.h"
#include "muricea/graph/traversal.h"
#include "muricea/vm/transfer.h"

namespace muricea {
namespace {

// A cache of the latest copy of each tensor view. An entry lasts as long as a Machine holds the
// copy.
class Snapshots {
 public:
  /// The original's address, or for a computed tensor a hash of its bytes. Then its dtype, shape
  /// and strides, and whether the copy is meant for the accelerator.
  using Key =
      std::tuple<std::uintptr_t, DType, std::vector<std::int64_t>, std::vector<std::int64_t>, bool>;

  static std::optional<Tensor> find(const Key& key) {
    const std::scoped_lock lock(process_mutex(ProcessLock::snapshots));
    const auto& latest = instance().latest_;
    const auto found = latest.find(key);
    auto handle = found != latest.end() ? found->second.lock() : nullptr;
    if (!handle) return std::nullopt;
    return TensorData::with_handle(std::move(handle));
  }

  static void add(const Key& key, const Tensor& copy) {
    const std::scoped_lock lock(process_mutex(ProcessLock::snapshots));
    Snapshots& all = instance();
    if (all.latest_.size() >= all.sweep_at_) {
      std::erase_if(all.latest_, [](const auto& entry) { return entry.second.expired(); });
      all.sweep_at_ = 2 * all.latest_.size() + 1;
    }
    all.latest_[key] = TensorData::handle_of(copy);
  }

 private:
  static Snapshots& instance() {
    static auto* const snapshots = new Snapshots;
    return *snapshots;
  }

  std::map<Key, std::weak_ptr<const TensorData>> latest_;
  std::size_t sweep_at_ = 0;
};

// Whether the graph node holds the only reference to the tensor's memory, so that nobody can write
// to it and it needs no copy.
bool is_out_of_reach(const Tensor& tensor) {
  const TensorData& data = TensorData::of(tensor);
  return TensorData::handle_of(tensor).use_count() == 1 && data.buffer.use_count() == 1 &&
         data.buffer->is_owned() && data.contiguous;
}

// Compares in chunks, so that device tensors need little host memory.
bool has_same_values(const Tensor& original, const Tensor& copy) {
  constexpr std::size_t kPieceBytes = std::size_t{8} << 20;
  if (TensorData::handle_of(original) == TensorData::handle_of(copy)) return true;
  TensorData::of(original).buffer->verify();
  const Tensor dense = TensorData::of(original).contiguous ? original : host_copy(original);
  const std::size_t bytes = TensorData::of(copy).bytes();
  const auto piece_of = [](const Tensor& tensor, std::size_t offset, std::size_t size,
                           std::vector<std::byte>& room) -> const std::byte* {
    const Buffer& buffer = *TensorData::of(tensor).buffer;
    if (buffer.device().is_cpu()) return buffer.data() + offset;
    room.resize(size);
    buffer.read(buffer.data() + offset, room.data(), size);
    return room.data();
  };
  std::vector<std::byte> first;
  std::vector<std::byte> second;
  for (std::size_t offset = 0; offset < bytes; offset += kPieceBytes) {
    const std::size_t size = std::min(kPieceBytes, bytes - offset);
    if (std::memcmp(piece_of(dense, offset, size, first), piece_of(copy, offset, size, second),
                    size) != 0) {
      return false;
    }
  }
  return true;
}

std::optional<Tensor> try_to_copy_on(Accelerator& accelerator, const Tensor& tensor) {
  const TensorData& data = TensorData::of(tensor);
  try {
    Counters unreported;
    Tensor copy =
        dense_tensor(data.dtype, data.shape, allocator(accelerator, unreported)(data.bytes()));
    copy_tensor(tensor, copy, accelerator, unreported);
    TensorData::of(copy).buffer->set_checks(data.buffer->checks());
    return copy;
  } catch (const Error& error) {
    log_message(LogLevel::info, error.what());
    return std::nullopt;
  }
}

Tensor snapshot_of(const Tensor& tensor, Accelerator* accelerator) {
  const TensorData& data = TensorData::of(tensor);
  const bool stays_on_device = accelerator != nullptr && tensor.device() == accelerator->device();
  const Snapshots::Key key = {reinterpret_cast<std::uintptr_t>(tensor.data()),
                              data.dtype,
                              {data.shape.begin(), data.shape.end()},
                              {data.strides.begin(), data.strides.end()},
                              stays_on_device};
  std::optional<Tensor> copy;
  if (is_out_of_reach(tensor)) {
    copy = tensor;
  } else if (const auto earlier = Snapshots::find(key);
             earlier && has_same_values(tensor, *earlier)) {
    return *earlier;
  } else if (stays_on_device) {
    copy = try_to_copy_on(*accelerator, tensor);
  }
  if (!copy) copy = host_copy(tensor);
  Snapshots::add(key, *copy);
  return *copy;
}

}  // namespace

Tensor shared_with_other_machines(const Tensor& computed) {
  const TensorData& data = TensorData::of(computed);
  const std::string_view bytes(static_cast<const char*>(computed.data()), data.bytes());
  const Snapshots::Key key = {std::hash<std::string_view>()(bytes),
                              data.dtype,
                              {data.shape.begin(), data.shape.end()},
                              {},
                              false};
  if (const auto earlier = Snapshots::find(key); earlier && has_same_values(computed, *earlier))
    return *earlier;
  Snapshots::add(key, computed);
  return computed;
}

std::vector<Expr> snapshot_constants(std::span<const Expr> roots, Accelerator* accelerator) {
  const auto replace = [accelerator](const Expr& x, const Node& original) {
    const auto* constant = original.as<op::Constant>();
    if (constant == nullptr || original.shape.count() == 0) return x;
    Tensor copy = snapshot_of(constant->tensor, accelerator);
    if (TensorData::handle_of(copy) == TensorData::handle_of(constant->tensor)) return x;
    Node node = original;
    node.op = op::Constant{std::move(copy)};
    return std::move(node).into_expr();
  };
  return rewrite(roots, replace, has_none_of<op::Constant>);
}

}  // namespace muricea
