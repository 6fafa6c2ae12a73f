#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include "muricea/core/base/overloaded.h"
#include "muricea/core/tensor_data.h"
#include "muricea/graph/carried_updates.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/io/graph/graph_file.h"
#include "muricea/io/graph/graph_format.h"
#include "muricea/io/graph/graph_limits.h"
#include "muricea/io/graph/upgrades.h"
#include "muricea/io/safetensors_reader.h"
#include "muricea/ops/support/signature.h"

namespace muricea::graph_format {
namespace {

int known_version(const safetensors::Metadata& metadata) {
  const auto text = [&](const char* key) { return metadata.contains(key) ? metadata.at(key) : ""; };
  if (text("format") != kName || !metadata.contains("graph")) {
    throw FileError("it holds tensors but no graph; load_safetensors reads those");
  }
  const std::string given = text("version");
  int version = 0;
  const char* end = given.data() + given.size();
  if (std::from_chars(given.data(), end, version).ptr != end || version < 1) {
    fail<FileError>("its version, \"{}\", is not one of the format's", printable(given));
  }
  if (version > kVersion) {
    fail<FileError>(
        "it is of version {} of the format, and this Muricea reads up to {}; it needs a later "
        "release",
        version, kVersion);
  }
  return version;
}

std::vector<IndexMap> index_maps(const Fields& fields, const char* key, int rank) {
  std::vector<IndexMap> maps;
  for (const Fields& each : fields.objects(key)) {
    const Strides strides = each.numbers("strides", -INT64_MAX, INT64_MAX);
    if (strides.rank() != rank) throw FileError("a coordinate needs a stride for each axis");
    IndexMap& map = maps.emplace_back(IndexMap{each.number("offset", -INT64_MAX, INT64_MAX)});
    std::ranges::copy(strides, map.strides.begin());
  }
  return maps;
}

// Everything in the graph's JSON except its nodes, which are only counted. It is read first, so
// that a file that is malformed or over a limit is refused before anything is built.
struct Outline {
  explicit Outline(std::string_view description) {
    std::size_t nodes = 0;
    const auto list_into = [](std::vector<std::int64_t>& list, const char* key) {
      return JsonSection{key, JsonKind::list, [&list, key](const std::string&, JsonValue number) {
                           list.push_back(whole_number(number, key, 0, INT64_MAX));
                         }};
    };
    const auto count_node = [&nodes](const std::string&, JsonValue node) {
      static_cast<void>(Fields(node));
      check_node_count(++nodes);
    };
    const auto add_update = [this](const std::string&, JsonValue update) {
      updated.push_back(Fields(update).number("variable", 0, INT64_MAX));
      new_values.push_back(Fields(update).number("value", 0, INT64_MAX));
      check_node_count(updated.size());
    };
    read_json(description, layout({{"nodes", JsonKind::list, count_node},
                                   list_into(inputs, "inputs"),
                                   list_into(outputs, "outputs"),
                                   {"updates", JsonKind::list, add_update}}));
    for (const auto* list : {&inputs, &outputs, &updated, &new_values}) {
      for (const std::int64_t number : *list) {
        if (std::cmp_greater_equal(number, nodes))
          fail<FileError>("its graph refers to node {}, and has {} nodes", number, nodes);
      }
    }
  }

  static JsonLayout layout(std::vector<JsonSection> sections) {
    return {.part = "its graph", .sections = std::move(sections), .has_long_lists = true};
  }

  std::vector<std::int64_t> inputs;
  std::vector<std::int64_t> outputs;
  std::vector<std::int64_t> updated;
  std::vector<std::int64_t> new_values;
};

// Reports an op's validation error as a FileError, since the file is at fault. A MemoryError is
// passed on unchanged.
template <class Build>
auto as_file_error(const Build& build) {
  try {
    return build();
  } catch (const MemoryError&) {
    throw;
  } catch (const Error& error) {
    throw FileError(error.what());
  }
}

class Reader {
 public:
  Reader(safetensors::Reader& file, int version, const std::vector<CustomOp>& custom_ops)
      : file_(file), version_(version), custom_ops_(custom_ops) {}

  Graph read(std::string_view description) {
    const Outline outline(description);
    const auto add_node = [this](const std::string&, JsonValue node) {
      try {
        built_.push_back(as_file_error([&] { return build(Fields(node)); }));
      } catch (const FileError& error) {
        fail<FileError>("its node {}: {}", built_.size(), error.what());
      }
    };
    const JsonVisit skip;
    read_json(description, Outline::layout({{"nodes", JsonKind::list, add_node},
                                            {"updates", JsonKind::list, skip}}));
    std::vector<Update> updates;
    updates.reserve(outline.updated.size());
    for (std::size_t i = 0; i < outline.updated.size(); ++i) {
      updates.push_back(update_of(built_[outline.updated[i]], built_[outline.new_values[i]]));
    }
    return as_file_error(
        [&] { return Graph(values(outline.inputs), values(outline.outputs), std::move(updates)); });
  }

 private:
  struct Built {
    /// A lower bound on the serials of the nodes that were created for this entry.
    std::uint64_t since;
    Expr node;
  };

  std::int64_t newest() const { return std::ssize(built_) - 1; }
  const Built& at(const Fields& fields, const char* key) const {
    return built_[fields.number(key, 0, newest())];
  }

  static const Expr& value_of(const Built& built) {
    if (Node::of(built.node).has_several_results())
      throw FileError("it uses a node that has several results as a value");
    return built.node;
  }

  std::vector<Expr> values(const std::vector<std::int64_t>& numbers) const {
    std::vector<Expr> all;
    all.reserve(numbers.size());
    for (const std::int64_t number : numbers) all.push_back(value_of(built_[number]));
    return all;
  }
  std::vector<Expr> values(const Fields& fields, const char* key) const {
    return values(fields.numbers(key, 0, newest()));
  }

  Built build(const Fields& fields) {
    const std::uint64_t since = Node::next_serial();
    Exprs operands;
    if (fields.has("operands")) {
      for (const std::int64_t number : fields.numbers("operands", 0, newest()))
        operands.push_back(built_[number].node);
    }
    const Built node = {since, restore(fields, std::move(operands))};
    return fields.has("updates") ? Built{since, with_own_updates(value_of(node), fields)} : node;
  }

  Expr restore(const Fields& fields, Exprs operands) {
    const TensorType type = fields.type();
    std::string op = fields.text("op");
    if (version_ == 1) {
      if (const std::optional<Expr> x = scatter_of_version_1(fields, op, operands))
        return fields.has("name") ? named(*x, name_in(fields)) : *x;
      upgrade_from_version_1(fields, op, operands);
    }

    const OpLoader* loader = Registered<OpLoader>::find(op);
    if (loader == nullptr) fail<FileError>("its \"op\", {}, is unknown", printable(op));
    const Op record = loader->load([&](std::string_view key, Attribute& value) {
      if (version_ > 1 || !is_new_since_version_1(op, key))
        read_attribute(fields, type, std::string(key).c_str(), value);
    });
    return restore_op(record, operands, type, name_in(fields));
  }

  Expr with_own_updates(const Expr& x, const Fields& fields) const {
    std::vector<Update> updates;
    for (const Fields& each : fields.objects("updates"))
      updates.push_back(update_of(at(each, "variable"), at(each, "value")));
    const Expr carrier = carrying(x, std::move(updates));
    return x.name().empty() ? carrier : named(carrier, x.name());
  }

  static Update update_of(const Built& variable, const Built& value) {
    const Node& updated = Node::of(variable.node);
    if (!updated.is<op::Variable>()) throw FileError("it updates a node that is no Variable");
    if (Node::of(value_of(value)).type() != updated.type())
      fail<FileError>("it updates {} with {}", describe(variable.node), describe(value.node));
    return {Graph({}, {variable.node}).variables().front(), value.node};
  }

  static std::string name_in(const Fields& fields) {
    return fields.has("name") ? fields.text("name") : "";
  }

  void read_attribute(const Fields& fields, const TensorType& type, const char* key,
                      Attribute& attribute) {
    const auto any_number = [&] { return fields.number(key, -INT64_MAX, INT64_MAX); };
    std::visit(
        Overloaded{
            [&](bool& flag) { flag = fields.flag(key); },
            [&](std::int64_t& number) { number = any_number(); },
            [&](std::optional<std::int64_t>& number) {
              if (fields.has(key)) number = any_number();
            },
            [&](double& number) { number = fields.scalar(key, f64).as<double>(); },
            [&](std::string& text) { text = printable(fields.text(key)); },
            [&](AxisList& list) { list = fields.numbers(key, -INT64_MAX, INT64_MAX); },
            [&](Scalar& scalar) { scalar = fields.scalar(key, type.dtype); },
            [&](std::vector<IndexMap>& maps) { maps = index_maps(fields, key, type.shape.rank()); },
            [&](Tensor& tensor) { tensor = constant(stored(fields, type), type); },
            [&](std::shared_ptr<VariableState>& state) { state = variable(fields, type); },
            [&](std::shared_ptr<const CustomOp>& op) {
              op = std::make_shared<const CustomOp>(custom_op(fields.text(key)));
            },
            [&](std::shared_ptr<const LoopBody>& body) { body = loop_body(fields); },
        },
        attribute);
  }

  std::shared_ptr<VariableState> variable(const Fields& fields, const TensorType& type) {
    const safetensors::Entry& entry = stored(fields, type);
    if (!variable_entries_.insert(&entry).second)
      throw FileError("its tensor is another Variable's");
    return std::make_shared<VariableState>(viewed_as(file_.read(entry), type), name_in(fields));
  }

  std::shared_ptr<const LoopBody> loop_body(const Fields& fields) {
    const std::int64_t since = fields.number("since", 0, newest() + 1);
    auto body = std::make_shared<const LoopBody>(
        LoopBody{.states = values(fields, "states"),
                 .slices = values(fields, "slices"),
                 .captures = values(fields, "captures"),
                 .next = values(fields, "next"),
                 .collected = values(fields, "collected"),
                 .step = fields.has("step") ? value_of(at(fields, "step")) : Expr(),
                 .draws = values(fields, "draws"),
                 .since = since > newest() ? Node::next_serial() : built_[since].since});
    loops_.add(*body);
    return body;
  }

  const safetensors::Entry& stored(const Fields& fields, const TensorType& type) const {
    const auto found = file_.entries().find(fields.text("tensor"));
    if (found == file_.entries().end())
      fail<FileError>("its tensor {} is missing", printable(fields.text("tensor")));
    if (found->second->type != stored_type(type))
      fail<FileError>("its tensor is {}, and not {}", found->second->type, stored_type(type));
    return *found->second;
  }

  static Tensor viewed_as(const Tensor& dense, const TensorType& type) {
    if (TensorType{dense.dtype(), dense.shape()} == type) return dense;
    return dense_tensor(type.dtype, type.shape, TensorData::of(dense).buffer);
  }

  // A constant that several nodes share stays one tensor.
  Tensor constant(const safetensors::Entry& entry, const TensorType& type) {
    const auto [known, is_new] = constants_.try_emplace(&entry);
    if (is_new) known->second = file_.read(entry);
    return viewed_as(known->second, type);
  }

  const CustomOp& custom_op(const std::string& name) const {
    const auto found = std::ranges::find(custom_ops_, name, &CustomOp::name);
    if (found == custom_ops_.end())
      fail<FileError>("it needs the custom op \"{}\"; pass that to load_graph", printable(name));
    return *found;
  }

  safetensors::Reader& file_;
  int version_;
  const std::vector<CustomOp>& custom_ops_;
  std::vector<Built> built_;
  std::map<const safetensors::Entry*, Tensor> constants_;
  std::set<const safetensors::Entry*> variable_entries_;
  LoopCensus loops_;
};

}  // namespace
}  // namespace muricea::graph_format

muricea::Graph muricea::load_graph(const std::filesystem::path& path,
                                   const std::vector<CustomOp>& custom_ops) {
  return loading("load_graph", path, [&] {
    safetensors::Reader file(path);
    const int version = graph_format::known_version(file.metadata());
    file.require_all_loadable();
    return graph_format::Reader(file, version, custom_ops).read(file.metadata().at("graph"));
  });
}
