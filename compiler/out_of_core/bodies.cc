#include "muricea/compiler/out_of_core/bodies.h"

#include <algorithm>
#include <map>
#include <utility>

#include "muricea/compiler/out_of_core/restrict_to_tile.h"
#include "muricea/compiler/out_of_core/totals.h"

namespace muricea::out_of_core {
namespace {

// Removes the steps and operands that nothing needs, and merges axes where possible.
void tidy(Instruction& instruction, Fused& fused) {
  fused = without_dead_steps(std::move(fused));
  if (!fused.shifts()) fused = simplified(std::move(fused));
  const std::vector<ValueId> inputs = std::exchange(instruction.inputs, {});
  for (Step& step : fused.steps) {
    if (int* input = step.input()) *input = instruction.input_number(inputs[*input]);
  }
  if (fused.scatter() != nullptr) return;
  const std::vector<ValueId> outputs = std::exchange(instruction.outputs, {});
  for (Store& store : fused.stores) {
    instruction.outputs.push_back(outputs[store.output]);
    store.output = static_cast<int>(instruction.outputs.size()) - 1;
  }
}

// The cells that all bodies of a nest share.
struct Cells {
  std::vector<Cell>& all;
  /// For each tile buffer, the cell that the members use, and the cell for its part inside the
  /// halo.
  std::vector<std::optional<std::size_t>> of_buffer = {};
  std::map<std::size_t, std::size_t> of_trimmed = {};
  /// Keyed by the member, and the total's position among that member's totals.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> of_total = {};
  std::size_t of_origins = 0;

  std::size_t add(Cell cell) {
    all.push_back(std::move(cell));
    return all.size() - 1;
  }
};

// Writes the program for one kind of tile. The instructions that it is given refer to names rather
// than values; the first names are the numbers of the tile buffers. Each write to a name defines a
// new value.
class BodyWriter {
 public:
  BodyWriter(const Nest& nest, const Tile& tile, Cells& cells)
      : nest_(nest), tile_(tile), cells_(cells) {
    for (std::size_t i = 0; i < nest.buffers.size(); ++i) {
      const Port& port = nest.buffers[i].port;
      new_name({port.dtype, port.count_in(tile)}, cells.of_buffer[i]);
    }
    origins_ = new_name({i64, kMostCuts}, cells.of_origins);
  }

  TileBody write() && {
    for (std::size_t i = 0; i < nest_.members.size(); ++i) {
      if (nest_.happens(nest_.members[i].timing, tile_)) add_member(i);
    }
    for (const auto& [buffer, cell] : cells_.of_trimmed) {
      if (nest_.happens(nest_.buffers[buffer].timing, tile_)) add_trim(buffer, cell);
    }
    put_inputs_first();
    for (Instruction& each : body_.program.instructions) each.work = measure(body_.program, each);
    verify(body_.program);
    return std::move(body_);
  }

 private:
  struct Name {
    TensorType type;
    std::optional<std::size_t> cell;
    std::optional<ValueId> value = {};
  };

  ValueId new_name(const TensorType& type, std::optional<std::size_t> cell) {
    names_.push_back({type, cell});
    return names_.size() - 1;
  }

  void add_member(std::size_t number) {
    const Nest::Member& member = nest_.members[number];
    Instruction part = restricted_to_tile(nest_, member, tile_, origins_);
    if (!member.reduces) {
      add(std::move(part));
      return;
    }
    const std::size_t cut = nest_.cuts.size() - 1;
    const Shape& space = member.job->footprint.space;
    std::size_t totals = 0;
    const Totalling totalling = {
        .span = tile_[cut],
        .cut = cut,
        .row_stride = sub_shape(space, member.axes[cut].value(), space.rank()).count() /
                      nest_.cuts[cut].extent,
        .origins = origins_,
        .new_partial = [this](const TensorType& type) { return new_name(type, std::nullopt); },
        .new_total =
            [&](const TensorType& type) {
              const auto [entry, is_new] = cells_.of_total.try_emplace({number, totals++});
              if (is_new) entry->second = cells_.add({Cell::Use::kept, 2});
              return new_name(type, entry->second);
            }};
    const TensorType result = names_[part.outputs[0]].type;
    for (Instruction& each : with_totals(std::move(part), result, totalling)) add(std::move(each));
  }

  void add_trim(std::size_t buffer, std::size_t cell) {
    const Port& port = nest_.buffers[buffer].port;
    const Tile inside = without_halos(tile_);
    IndexMap from = port.map_in(tile_);
    Shape shape;
    for (const Port::Axis& axis : port.axes) {
      from.offset += (axis.low_in(inside) - axis.low_in(tile_)) * from.strides[shape.size()];
      shape.push_back(axis.size_in(inside));
    }
    add({strided_copy(port.dtype, shape, from, port.map_in(inside)),
         {buffer},
         {new_name({port.dtype, shape.count()}, cell)},
         "dropping the halo"});
  }

  void add(Instruction instruction) {
    if (auto* fused = std::get_if<Fused>(&instruction.operation)) tidy(instruction, *fused);
    for (ValueId& input : instruction.inputs) {
      Name& name = names_[input];
      if (!name.value) {
        body_.reads.push_back(name.cell.value());
        inputs_.push_back(define(name));
      }
      input = name.value.value();
    }
    for (ValueId& output : instruction.outputs) {
      Name& name = names_[output];
      output = define(name);
      if (!name.cell) continue;
      body_.writes.push_back(*name.cell);
      body_.program.outputs.push_back(output);
    }
    body_.program.instructions.push_back(std::move(instruction));
  }

  ValueId define(Name& name) {
    const std::size_t bytes = body_.program.values.emplace_back(Value{name.type}).bytes();
    if (name.cell) cells_.all[*name.cell].bytes = std::max(cells_.all[*name.cell].bytes, bytes);
    return name.value.emplace(body_.program.values.size() - 1);
  }

  void put_inputs_first() {
    Program& program = body_.program;
    std::vector<ValueId> order = inputs_;
    for (ValueId value = 0; value < program.values.size(); ++value) {
      if (!std::ranges::binary_search(inputs_, value)) order.push_back(value);
    }
    const std::vector<Value> values = std::exchange(program.values, {});
    std::vector<ValueId> renumbered(values.size());
    for (const ValueId value : order) {
      renumbered[value] = program.values.size();
      program.values.push_back(values[value]);
    }
    program.input_count = inputs_.size();
    const auto renumber = [&renumbered](std::vector<ValueId>& list) {
      for (ValueId& value : list) value = renumbered[value];
    };
    renumber(program.outputs);
    for (Instruction& instruction : program.instructions) {
      renumber(instruction.inputs);
      renumber(instruction.outputs);
    }
  }

  const Nest& nest_;
  const Tile& tile_;
  Cells& cells_;
  std::vector<Name> names_;
  ValueId origins_ = 0;
  std::vector<ValueId> inputs_;
  TileBody body_;
};

Cells cells_of(const Nest& nest, TiledWork& work) {
  Cells cells{work.cells};
  cells.of_origins = cells.add({Cell::Use::origins, 2});
  for (const TileBuffer& buffer : nest.buffers) {
    std::optional<std::size_t> cell;
    if (buffer.is_fetched || buffer.is_stored) {
      std::vector<ValueId>& operands = buffer.is_fetched ? work.inputs : work.outputs;
      if (std::ranges::count(operands, buffer.port.value) == 0)
        operands.push_back(buffer.port.value);
      cell = cells.add({buffer.is_fetched ? Cell::Use::fetched : Cell::Use::stored,
                        nest.copies(buffer), buffer.port});
      if (buffer.is_stored && nest.has_halo(buffer)) {
        cells.of_trimmed[cells.of_buffer.size()] = *cell;
        cell.reset();
      }
    }
    if (!cell && buffer.is_kept) cell = cells.add({Cell::Use::kept});
    cells.of_buffer.push_back(cell);
  }
  return cells;
}

// Returns a tile of each kind, by combining the first, the second and the last span of each cut.
std::vector<Tile> sample_tiles(const std::vector<Cut>& cuts) {
  std::vector<Tile> tiles(1);
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    for (Tile tile : std::exchange(tiles, {})) {
      for (const std::int64_t index : {std::int64_t{0}, std::int64_t{1}, cuts[i].count() - 1}) {
        tile[i] = cuts[i].span(index);
        tiles.push_back(tile);
      }
    }
  }
  return tiles;
}

}  // namespace

TiledWork write_bodies(const Nest& nest, Side side) {
  TiledWork work{side, nest.cuts};
  work.checks_indices = std::ranges::any_of(nest.members, [](const Nest::Member& member) {
    return member.job->instruction.checks_indices;
  });
  Cells cells = cells_of(nest, work);
  for (const Tile& tile : sample_tiles(nest.cuts)) {
    const int kind = kind_of_tile(tile);
    if (!work.bodies.contains(kind))
      work.bodies.emplace(kind, BodyWriter(nest, tile, cells).write());
  }
  return work;
}

}  // namespace muricea::out_of_core
