#include "muricea/io/safetensors_reader.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/core/tensor_data.h"
#include "muricea/io/named_tensors.h"

namespace muricea::safetensors {
namespace {

void read_widened(const Source& source, const StoredType& stored, std::int64_t count,
                  std::byte* target) {
  for (std::int64_t done = 0; done < count; done += kChunkElements) {
    const std::uint64_t bytes = stored.bytes(std::min(kChunkElements, count - done));
    stored.small->widen(source.read_exactly(bytes, "its data"),
                        target + done * size_of(stored.dtype));
  }
}

void read_values(const Source& source, const Entry& entry, std::int64_t first, std::int64_t count,
                 void* target) {
  const StoredType& stored = *entry.stored;
  source.seek(entry.begin + stored.bytes(first));
  if (stored.small) return read_widened(source, stored, count, static_cast<std::byte*>(target));
  auto* bytes = static_cast<char*>(target);
  if (!source.in.read(bytes, static_cast<std::streamsize>(stored.bytes(count))))
    throw FileError("it ends within its data");
  if (stored.dtype == boolean) std::replace_if(bytes, bytes + count, std::identity(), 1);
}

}  // namespace

Reader::Reader(const std::filesystem::path& path) : folder_(path.parent_path()), open_(path) {
  if (is_shard_index(open_->source())) {
    add_shards(read_shard_index(open_->source()));
  } else {
    header_ = read_header(open_->source());
    files_.push_back({{}, open_->version()});
  }
  for (const auto& [name, entry] : header_.entries) names_.emplace_hint(names_.end(), name, &entry);
  add_tied_names();
}

void Reader::add_shards(ShardIndex index) {
  header_.metadata = std::move(index.metadata);
  std::set<std::filesystem::path> shards;
  for (const auto& [tensor, shard] : index.shards) shards.insert(shard);
  for (const auto& shard : shards) in_part(shard.native(), [&] { add_shard(shard, index); });
  for (const auto& [tensor, shard] : index.shards) {
    const auto tie = header_.metadata.find(tensor);
    const bool is_tied = tie != header_.metadata.end() && header_.entries.contains(tie->second);
    if (is_tied || header_.entries.contains(tensor)) continue;
    fail<FileError>("it puts {} in {}, which has no such tensor", printable(tensor),
                    printable(shard.native()));
  }
}

// A shard's tensor is kept even if the index leaves it out, as the transformers library does,
// because it may be a weight's scale.
void Reader::add_shard(const std::filesystem::path& name, const ShardIndex& index) {
  // Opening a pipe would wait for a writer.
  if (std::error_code unknown; std::filesystem::is_other(folder_ / name, unknown))
    throw FileError("it is not a regular file");
  open_.emplace(folder_ / name);
  open_number_ = files_.size();
  files_.push_back({name, open_->version()});
  Header shard = read_header(open_->source());
  header_.metadata.merge(shard.metadata);
  for (auto& [tensor, entry] : shard.entries) {
    const auto listed = index.shards.find(tensor);
    if (listed != index.shards.end() && listed->second != name) continue;
    entry.file = open_number_;
    if (!header_.entries.emplace(tensor, std::move(entry)).second)
      fail<FileError>("{} is in another shard too, and not in the index", printable(tensor));
  }
}

// When tensors share memory, safetensors' `save_model` and huggingface_hub store only one. The
// metadata then maps each other name to the stored one's.
void Reader::add_tied_names() {
  for (const auto& [name, kept] : header_.metadata) {
    const auto found = header_.entries.find(kept);
    if (found != header_.entries.end() && name != "format" && name != "version")
      names_.emplace(name, &found->second);
  }
}

void Reader::require_all_loadable() const {
  std::uint64_t bytes = 0;
  for (const auto& [name, entry] : header_.entries) {
    if (!entry.fault.empty()) fail<FileError>("{}: {}", printable(name), entry.fault);
    bytes += byte_size(entry.type.dtype, entry.type.shape);
  }
  require_memory(bytes);
}

Source Reader::source_of(std::size_t file) {
  if (file != open_number_) {
    open_.emplace(folder_ / files_[file].name);
    open_number_ = file;
    if (open_->version() != files_[file].version) throw FileError("it changed while it was read");
  }
  return open_->source();
}

void Reader::read(const Entry& entry, std::int64_t first, std::int64_t count, void* target) {
  in_part(files_[entry.file].name.native(),
          [&] { read_values(source_of(entry.file), entry, first, count, target); });
}

Tensor Reader::read(const Entry& entry) {
  Tensor tensor = uninitialized_tensor(entry.type.dtype, entry.type.shape);
  read(entry, 0, entry.type.shape.count(), tensor.data());
  return tensor;
}

bool comes_before(const Entry* a, const Entry* b) {
  return std::tie(a->file, a->begin, a) < std::tie(b->file, b->begin, b);
}

}  // namespace muricea::safetensors

std::map<std::string, muricea::Tensor> muricea::load_safetensors(
    const std::filesystem::path& path) {
  return loading("load_safetensors", path, [&path] {
    safetensors::Reader reader(path);
    reader.require_all_loadable();
    std::map<const safetensors::Entry*, Tensor, decltype(&safetensors::comes_before)> loaded(
        safetensors::comes_before);
    for (const auto& [name, entry] : reader.entries()) loaded.try_emplace(entry);
    for (auto& [entry, tensor] : loaded) tensor = reader.read(*entry);
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, entry] : reader.entries())
      tensors.emplace_hint(tensors.end(), name, loaded.at(entry));
    return tensors;
  });
}

muricea::Tensor muricea::load_safetensors(const std::filesystem::path& path,
                                          const std::string& name) {
  return loading("load_safetensors", path, [&] {
    safetensors::Reader reader(path);
    const auto found = reader.entries().find(name);
    if (found == reader.entries().end()) fail<FileError>("it has no {}", printable(name));
    const safetensors::Entry& entry = *found->second;
    if (!entry.fault.empty()) fail<FileError>("{}: {}", printable(name), entry.fault);
    require_memory(byte_size(entry.type.dtype, entry.type.shape));
    return reader.read(entry);
  });
}
