#include <sstream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

TEST(Graph, RefusesInputsThatAreMissingRepeatedOrComputed) {
  const Expr x = input("x", f32, {2});
  EXPECT_ERROR(Error, "the results depend on x f32[2], which is not among the inputs",
               Graph({}, {x + 1}));
  EXPECT_ERROR(Error, "x f32[2] is listed twice", Graph({x, x}, {x}));
  EXPECT_ERROR(Error, "input 0 is neg(x) f32[2], which was not made by input()", Graph({-x}, {x}));
}

TEST(Graph, ThatWasMovedFromIsAnError) {
  Graph graph({}, {1});
  const Graph other = std::move(graph);
  EXPECT_ERROR(Error, "moved from", Machine(graph));  // NOLINT(bugprone-use-after-move)
}

TEST(Expr, ThatHoldsNothingIsAnErrorButPrints) {
  EXPECT_ERROR(Error, "add: operand 1 is an Expr that was never assigned", 1 + Expr());
  EXPECT_EQ((std::ostringstream() << Expr()).str(), "Expr()");
}

TEST(Expr, PrintsItsLastOps) {
  const Expr x = input("x", f32, {2, 3});
  std::ostringstream text;
  text << tanh(x + 1) << '\n' << exp(exp(exp(exp(x))));
  EXPECT_EQ(text.str(), "tanh(add(x, 1)): f32[2,3]\nexp(exp(exp(exp(...)))): f32[2,3]");
}

TEST(Expr, KeepsItsValueUnderAName) {
  const Expr x = input("x", f32, {});
  EXPECT_EQ(Machine(Graph({x}, {named(x, "a") + named(x * 2, "b")})).run({3})[0].item<int>(), 9);
}

TEST(Dot, DrawsABroadcastNumberAsOneBox) {
  const Expr x = input("x", f32, {2, 3});
  EXPECT_TRUE(
      contains(to_dot(Graph({x}, {x - 2})), "n1 [label=\"2\\nf32[]\"];\n  n4 [label=\"subtract"));
}

TEST(Dot, KeepsUsersTextAsText) {
  const Expr x = input("a\"]; evil [\\N &lt;\n\xff", f32, {});
  EXPECT_EQ(to_dot(Graph({x}, {-x})),
            R"(digraph muricea {
  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];
  n0 [label="a\"]; evil [\\N &amp;lt;\\x0a\\xff\nf32[]", shape=ellipse];
  n1 [label="neg\nf32[]"];
  n0 -> n1;
  out0 [label="output 0", shape=ellipse];
  n1 -> out0;
}
)");
}

}  // namespace
}  // namespace muricea::test
