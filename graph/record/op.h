// A type-erased op record.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "muricea/core/base/registry.h"
#include "muricea/graph/record/patch.h"
#include "muricea/graph/record/record.h"

namespace muricea {

class Op;

/// A record's rules, as record.h describes them.
class Rules {
 public:
  virtual ~Rules() = default;

  virtual std::string_view name() const = 0;
  virtual std::string label() const = 0;
  virtual Attributes attributes() const = 0;
  /// Returns the same op for another dtype, with its `Scalar` fields cast to that dtype.
  virtual Op for_dtype(DType dtype) const = 0;

  /// Compares the fields. `other` must hold a record of the same type.
  virtual bool equals(const Rules& other) const = 0;
  virtual std::uint64_t hash() const = 0;

  virtual ResultTypes types(const Signature& in) const = 0;
  virtual std::optional<Expr> rebuild(const Signature& in) const = 0;

  /// Whether it has a `vjp` for a node whose operands vary in this way.
  virtual bool has_vjp(const Node& node, const NodeTest& varies) const = 0;
  virtual Exprs vjp(const Pullback& pullback) const = 0;
  virtual bool masks(const Node& node) const = 0;

  virtual bool has_jvp() const = 0;
  virtual Exprs jvp(const Pushforward& pushforward) const = 0;
  /// Returns nothing if the record has no rule of its own.
  virtual Exprs vmap(const Batching& batching) const = 0;

  virtual Exprs expand(const Exprs& operands) const = 0;
  virtual std::optional<Patch> patch(const Exprs& operands) const = 0;
  virtual std::optional<int> line_axis(const Node& node) const = 0;
  virtual double cost(const Node& node) const = 0;
};

template <class T>
class RulesOf;

/// An immutable record of any type. Copies share it.
class Op {
 public:
  template <Record T>
  Op(T record) : traits_(&T::kTraits), rules_(std::make_shared<RulesOf<T>>(std::move(record))) {}

  const Traits& traits() const { return *traits_; }
  const Rules* operator->() const { return rules_.get(); }

  template <class T>
  bool is() const {
    return traits_ == &T::kTraits;
  }
  /// Returns null for a record of another type.
  template <class T>
  const T* as() const {
    return is<T>() ? &static_cast<const RulesOf<T>&>(*rules_).record() : nullptr;
  }

  bool operator==(const Op& other) const {
    return traits_ == other.traits_ && rules_->equals(*other.rules_);
  }

 private:
  /// Each record type has its own traits object, so this address also identifies the type.
  const Traits* traits_;
  std::shared_ptr<const Rules> rules_;
};

/// Constructs the record with a given name from its saved attributes.
struct OpLoader {
  std::string_view name;
  Form form;
  Op (*load)(const AttributeReader& read);
};

template <class T>
class RulesOf final : public Rules {
  static_assert(requires { T::kName; }, "the record lacks kName");
  static_assert(fields::are_all_listed<T>(), "kFields has to list each of the record's fields");
  static_assert(HasTypeRule<T>, "the record lacks its type rule, `types`");
  static_assert(HasDerivative<T>,
                "the record lacks `vjp`, and is not marked as not differentiable");
  static_assert(HasTangent<T>, "the record lacks `jvp`, and is not marked as linear");
  static_assert(HasBatchingRule<T>,
                "the record lacks `vmap`, and is not marked as taking leading axes");
  static_assert(ExpandsIfComposite<T>, "a composite has `expand`, and no other record does");

 public:
  explicit RulesOf(T record) : record_(std::move(record)) {
    // Taking the loader's address instantiates and registers it, so every record that can be built
    // can also be loaded.
    static_cast<void>(&kLoader);
  }

  const T& record() const { return record_; }

  std::string_view name() const override { return T::kName; }

  std::string label() const override {
    if constexpr (requires { record_.label(); }) return std::string(record_.label());
    return std::string(T::kName);
  }

  Attributes attributes() const override {
    Attributes all;
    fields::for_each<T>([&]<class Descriptor>(const Descriptor& field) {
      if constexpr (fields::Saved<Descriptor>)
        all.items.emplace_back(field.name, fields::to_attribute(record_.*field.member));
    });
    return all;
  }

  Op for_dtype(DType dtype) const override {
    T copy = record_;
    fields::for_each<T>([&]<class Descriptor>(const Descriptor& field) {
      if constexpr (std::same_as<Descriptor, Field<T, Scalar>>)
        copy.*field.member = (copy.*field.member).cast(dtype);
    });
    return copy;
  }

  bool equals(const Rules& other) const override {
    const T& rival = static_cast<const RulesOf&>(other).record_;
    bool same = true;
    fields::for_each<T>([&]<class Descriptor>(const Descriptor& field) {
      if constexpr (fields::kIsCompared<Descriptor>) {
        same = same && fields::identity_of(record_.*field.member) ==
                           fields::identity_of(rival.*field.member);
      }
    });
    return same;
  }

  std::uint64_t hash() const override {
    std::uint64_t hash = std::bit_cast<std::uintptr_t>(&T::kTraits);
    fields::for_each<T>([&]<class Descriptor>(const Descriptor& field) {
      if constexpr (fields::kIsCompared<Descriptor>)
        hash = mixed(hash, fields::hash_of(fields::identity_of(record_.*field.member)));
    });
    return hash;
  }

  ResultTypes types(const Signature& in) const override { return record_.types(in); }

  std::optional<Expr> rebuild([[maybe_unused]] const Signature& in) const override {
    if constexpr (requires { &T::rebuild; }) return record_.rebuild(in);
    return std::nullopt;
  }

  bool has_vjp([[maybe_unused]] const Node& node,
               [[maybe_unused]] const NodeTest& varies) const override {
    if constexpr (HasShortcut<T>) return record_.shortcuts(node, varies);
    return HasVjp<T>;
  }

  Exprs vjp([[maybe_unused]] const Pullback& pullback) const override {
    if constexpr (HasVjp<T>) return record_.vjp(pullback);
    fail<InternalError>("a gradient reached {}", T::kName);
  }

  bool masks([[maybe_unused]] const Node& node) const override {
    if constexpr (requires { &T::masks; }) return record_.masks(node);
    return false;
  }

  bool has_jvp() const override { return HasJvp<T>; }

  Exprs jvp([[maybe_unused]] const Pushforward& pushforward) const override {
    if constexpr (HasJvp<T>) return record_.jvp(pushforward);
    fail<InternalError>("a tangent reached {}", T::kName);
  }

  Exprs vmap([[maybe_unused]] const Batching& batching) const override {
    if constexpr (HasVmap<T>) return record_.vmap(batching);
    return {};
  }

  Exprs expand([[maybe_unused]] const Exprs& operands) const override {
    if constexpr (HasExpansion<T>) return record_.expand(operands);
    fail<InternalError>("{} is no composite", T::kName);
  }

  std::optional<Patch> patch([[maybe_unused]] const Exprs& operands) const override {
    if constexpr (requires { &T::patch; }) return record_.patch(operands);
    return std::nullopt;
  }

  std::optional<int> line_axis([[maybe_unused]] const Node& node) const override {
    if constexpr (requires { &T::line_axis; }) return record_.line_axis(node);
    return std::nullopt;
  }

  double cost([[maybe_unused]] const Node& node) const override {
    if constexpr (requires { &T::cost; }) return record_.cost(node);
    return 0;
  }

 private:
  static Op load(const AttributeReader& read) {
    T record{};
    fields::for_each<T>([&]<class Descriptor>(const Descriptor& field) {
      if constexpr (fields::Saved<Descriptor>) {
        Attribute value = fields::to_attribute(record.*field.member);
        read(field.name, value);
        fields::from_attribute(field, value, record.*field.member);
      }
    });
    return record;
  }

  static inline const Registered<OpLoader> kLoader{{T::kName, T::kTraits.form, load}};

  T record_;
};

}  // namespace muricea
