// A recursive-descent parser, which turns each expression and statement into a closure.
#include "muricea/models/text/jinja.h"

#include <muricea/muricea.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "muricea/models/text/jinja_lexer.h"
#include "muricea/models/text/jinja_values.h"

namespace models::jinja {
namespace {

// An object of variables for the template, and one for the current step of each loop.
using Scopes = std::vector<Json>;
using Expression = std::function<Json(Scopes&)>;
using Statement = std::function<void(Scopes&, std::string& output)>;
using Spellings = std::initializer_list<std::string_view>;

// These bound the recursion of the parser and of its closures.
constexpr int kMostNesting = 100;
constexpr std::size_t kMostTokens = 10'000;
// Of all loops together.
constexpr int kMostSteps = 100'000;

Json* find_variable(Scopes& scopes, const std::string& name) {
  for (Json& scope : std::views::reverse(scopes)) {
    if (scope.contains(name)) return &scope[name];
  }
  return nullptr;
}

Expression constant(Json value) {
  return [value = std::move(value)](Scopes& /*scopes*/) { return value; };
}

Expression negation(Expression x) {
  return [x = std::move(x)](Scopes& scopes) -> Json { return !is_true(x(scopes)); };
}

Expression operation(std::string symbol, Expression a, Expression b) {
  return [symbol = std::move(symbol), a = std::move(a), b = std::move(b)](Scopes& scopes) {
    Json first = a(scopes);
    if (symbol != "and" && symbol != "or") return apply_operator(symbol, first, b(scopes));
    return is_true(first) == (symbol == "or") ? first : b(scopes);
  };
}

Expression lookup(Expression whole, Expression key) {
  return [whole = std::move(whole), key = std::move(key)](Scopes& scopes) {
    return item_of(whole(scopes), key(scopes));
  };
}

Json loop_variable(std::size_t index, std::size_t length) {
  return {{"index", index + 1},
          {"index0", index},
          {"first", index == 0},
          {"last", index + 1 == length},
          {"length", length}};
}

// NOLINTBEGIN(misc-no-recursion): the grammar nests, at most kMostNesting deep
class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {
    if (tokens_.size() > kMostTokens) throw muricea::FileError("it is too long");
  }

  /// Reads up to a statement that begins with one of `ends`, or without those to the very end.
  Statement block(Spellings ends = {}) {
    const Nesting nesting(depth_);
    std::vector<Statement> statements;
    while (next().kind != Token::end || ends.size() > 0) {
      if (next().kind == Token::text) {
        statements.push_back(printing(constant(tokens_[place_++].spelling)));
      } else if (accept("{{")) {
        statements.push_back(printing(expression()));
        expect("}}");
      } else {
        expect("{%");
        if (is_any_of(ends)) break;
        statements.push_back(statement());
      }
    }
    return [statements = std::move(statements)](Scopes& scopes, std::string& output) {
      for (const Statement& each : statements) each(scopes, output);
    };
  }

 private:
  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_(depth) {
      if (++depth_ > kMostNesting) throw muricea::FileError("it is nested too deeply");
    }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  const Token& next(std::size_t ahead = 0) const {
    return tokens_[std::min(place_ + ahead, tokens_.size() - 1)];
  }
  bool is_any_of(Spellings words, std::size_t ahead = 0) const {
    return next(ahead).kind == Token::word && std::ranges::count(words, next(ahead).spelling) > 0;
  }
  bool accept(std::string_view word) { return is_any_of({word}) && ++place_ > 0; }
  void expect(std::string_view word) {
    if (!accept(word)) refuse(word);
  }
  [[noreturn]] void refuse(std::string_view expected) const {
    throw muricea::FileError("\"" + next().spelling + "\" is not supported in place of " +
                             std::string(expected));
  }
  std::string name() {
    const auto first = static_cast<unsigned char>(next().spelling[0]);
    if (next().kind != Token::word || (std::isalpha(first) == 0 && first != '_')) refuse("a name");
    return tokens_[place_++].spelling;
  }

  static Statement printing(Expression value) {
    return [value = std::move(value)](Scopes& scopes, std::string& output) {
      output += to_text(value(scopes));
    };
  }

  Statement statement() {
    if (accept("if")) return branches();
    if (accept("for")) return loop();
    if (!accept("set")) refuse("if, for or set");
    return assignment();
  }

  Statement branches() {
    std::vector<std::pair<Expression, Statement>> cases;
    for (bool has_more = true; has_more; has_more = accept("elif")) {
      Expression condition = expression();
      expect("%}");
      cases.emplace_back(std::move(condition), block({"elif", "else", "endif"}));
    }
    if (accept("else")) {
      expect("%}");
      cases.emplace_back(constant(true), block({"endif"}));
    }
    expect("endif");
    expect("%}");
    return [cases = std::move(cases)](Scopes& scopes, std::string& output) {
      for (const auto& [condition, body] : cases) {
        if (is_true(condition(scopes))) return body(scopes, output);
      }
    };
  }

  // A loop over pairs, or with a condition, is an error only if it runs: templates have those for
  // tools.
  Statement loop() {
    const std::string variable = name();
    bool is_plain = true;
    for (; accept(","); is_plain = false) name();
    expect("in");
    Expression list = operators();
    for (; accept("if"); is_plain = false) operators();
    expect("%}");
    Statement body = block({"endfor"});
    expect("endfor");
    expect("%}");
    return [=, steps = steps_, list = std::move(list), body = std::move(body)](
               Scopes& scopes, std::string& output) {
      const Json items = list(scopes);
      if (items.is_discarded()) return;
      if (!is_plain || !items.is_array())
        throw muricea::FileError("only a plain loop over a list is supported");
      for (std::size_t i = 0; i < items.size(); ++i) {
        if (++*steps > kMostSteps) throw muricea::FileError("its loops take too many steps");
        scopes.push_back({{variable, items[i]}, {"loop", loop_variable(i, items.size())}});
        body(scopes, output);
        scopes.pop_back();
      }
    };
  }

  // What a loop sets is forgotten after the step, unless it is a field of a namespace.
  Statement assignment() {
    const std::string variable = name();
    const std::string member = accept(".") ? name() : "";
    expect("=");
    Expression value = expression();
    expect("%}");
    return [=, value = std::move(value)](Scopes& scopes, std::string& /*output*/) {
      Json result = value(scopes);
      require_modest(result);
      Json* owner = member.empty() ? &scopes.back() : find_variable(scopes, variable);
      if (owner == nullptr) throw muricea::FileError(variable + " is not a namespace");
      (*owner)[member.empty() ? variable : member] = std::move(result);
    };
  }

  Expression expression() {
    const Nesting nesting(depth_);
    Expression value = operators();
    if (!accept("if")) return value;
    Expression condition = operators();
    Expression otherwise = accept("else") ? expression() : constant(undefined());
    return [value = std::move(value), condition = std::move(condition),
            otherwise = std::move(otherwise)](Scopes& scopes) {
      return is_true(condition(scopes)) ? value(scopes) : otherwise(scopes);
    };
  }

  // Reads the operators of this level of precedence and of all higher ones.
  Expression operators(std::size_t level = 0) {
    constexpr std::size_t kComparisons = 2;
    static const std::array<std::vector<std::string_view>, 6> levels = {
        {{"or"},
         {"and"},
         {"==", "!=", "<", "<=", ">", ">=", "in"},
         {"+", "-"},
         {"~"},
         {"*", "//", "%"}}};
    if (level == levels.size()) return filtered();
    if (level == kComparisons && accept("not")) {
      const Nesting nesting(depth_);
      return negation(operators(level));
    }
    Expression value = operators(level + 1);
    while (true) {
      const bool negates = level == kComparisons && is_any_of({"in"}, 1) && accept("not");
      const std::string symbol = next().spelling;
      if (std::ranges::count(levels[level], symbol) == 0 || !accept(symbol)) return value;
      value = operation(symbol, std::move(value), operators(level + 1));
      if (negates) value = negation(std::move(value));
    }
  }

  Expression filtered() {
    Expression value = accept("-") ? operation("-", constant(0), postfixed()) : postfixed();
    while (is_any_of({"|", "is"})) {
      const std::string kind = tokens_[place_++].spelling == "|" ? "|" : "is ";
      const bool negates = kind != "|" && accept("not");
      value = called(kind + name(), std::move(value));
      if (negates) value = negation(std::move(value));
    }
    return value;
  }

  Expression postfixed() {
    Expression value = primary();
    while (is_any_of({".", "["})) {
      if (accept("[")) {
        value = subscript(std::move(value));
        continue;
      }
      expect(".");
      const std::string member = name();
      value = is_any_of({"("}) ? called("." + member, std::move(value))
                               : lookup(std::move(value), constant(member));
    }
    return value;
  }

  Expression subscript(Expression whole) {
    Expression start = is_any_of({":"}) ? constant(nullptr) : expression();
    if (accept("]")) return lookup(std::move(whole), std::move(start));
    expect(":");
    Expression stop = is_any_of({"]"}) ? constant(nullptr) : expression();
    expect("]");
    return [whole = std::move(whole), start = std::move(start), stop = std::move(stop)](
               Scopes& scopes) { return slice_of(whole(scopes), start(scopes), stop(scopes)); };
  }

  // Reads the arguments in brackets, if there are any, which follow the subject, if there is one.
  Expression called(std::string function, Expression subject) {
    std::vector<Expression> listed;
    std::map<std::string, Expression> named;
    if (subject) listed.push_back(std::move(subject));
    const auto read_argument = [&] {
      if (!is_any_of({"="}, 1)) return listed.push_back(expression());
      const std::string key = name();
      expect("=");
      named[key] = expression();
    };
    if (accept("(")) read_list(")", read_argument);
    return [function = std::move(function), listed = std::move(listed),
            named = std::move(named)](Scopes& scopes) {
      Arguments arguments;
      for (const Expression& value : listed) arguments.listed.push_back(value(scopes));
      for (const auto& [key, value] : named) arguments.named[key] = value(scopes);
      return call(function, arguments);
    };
  }

  void read_list(std::string_view closing, const std::function<void()>& read_item) {
    while (!accept(closing)) {
      read_item();
      if (!is_any_of({closing})) expect(",");
    }
  }

  Expression list() {
    std::vector<Expression> items;
    read_list("]", [&] { items.push_back(expression()); });
    return [items = std::move(items)](Scopes& scopes) {
      Json values = Json::array();
      for (const Expression& item : items) values.push_back(item(scopes));
      return values;
    };
  }

  Expression primary() {
    if (next().kind == Token::integer) return constant(Json::parse(tokens_[place_++].spelling));
    if (next().kind == Token::string) {
      std::string text;
      while (next().kind == Token::string) text += tokens_[place_++].spelling;
      return constant(text);
    }
    if (accept("[")) return list();
    if (accept("(")) {
      Expression inner = expression();
      expect(")");
      return inner;
    }
    if (accept("true") || accept("True")) return constant(true);
    if (accept("false") || accept("False")) return constant(false);
    if (accept("none") || accept("None")) return constant(nullptr);
    const std::string variable = name();
    if (is_any_of({"("})) return called(variable, nullptr);
    // Templates ask whether this function is defined.
    if (variable == "strftime_now") return constant(variable);
    return [variable](Scopes& scopes) {
      const Json* value = find_variable(scopes, variable);
      return value != nullptr ? *value : undefined();
    };
  }

  std::vector<Token> tokens_;
  std::size_t place_ = 0;
  int depth_ = 0;
  std::shared_ptr<int> steps_ = std::make_shared<int>(0);
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string render(std::string_view source, const Json& variables) {
  Scopes scopes(1, variables);
  std::string output;
  try {
    Parser(lex(source)).block()(scopes, output);
  } catch (const Json::exception& error) {
    throw muricea::FileError(error.what());
  }
  return output;
}

}  // namespace models::jinja
