#include "muricea/graph/graph.h"

#include <unordered_set>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/text.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/dot.h"
#include "muricea/graph/traversal.h"

namespace muricea {

struct Graph::Parts {
  std::vector<Expr> inputs;
  std::vector<Expr> outputs;
};

Graph::Graph(std::vector<Expr> inputs, std::vector<Expr> outputs) {
  std::unordered_set<const Node*> listed;
  for (const Expr& x : inputs) {
    const Node& node = Node::of(x);
    if (!node.is<op::Input>()) {
      fail<Error>("Graph: input {} is {} {}, which was not made by input()", listed.size(),
                  formula(node), node.type());
    }
    if (!listed.insert(&node).second) fail<Error>("Graph: {} is listed twice", describe(x));
  }
  for (const Expr& x : topological_order(outputs)) {
    if (Node::of(x).is<op::Input>() && !listed.contains(&Node::of(x))) {
      fail<Error>("Graph: the outputs depend on {}, which is not among the inputs", describe(x));
    }
  }
  parts_ = std::make_shared<const Parts>(Parts{std::move(inputs), std::move(outputs)});
}

const Graph::Parts& Graph::parts() const {
  if (!parts_) throw Error("a Graph is used that was moved from");
  return *parts_;
}

const std::vector<Expr>& Graph::inputs() const { return parts().inputs; }
const std::vector<Expr>& Graph::outputs() const { return parts().outputs; }

std::string to_dot(const Graph& graph) { return draw(graph.inputs(), graph.outputs(), {}); }

}  // namespace muricea
