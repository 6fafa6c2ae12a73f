#include "muricea/backends/cuda/products.h"

#include <utility>

#include "muricea/backends/cuda/tuner.h"
#include "muricea/core/log.h"
#include "muricea/core/text.h"

namespace muricea::cuda {
namespace {

void log_trial(const ProductTrial& trial, std::size_t done, std::size_t total) {
  log_message(LogLevel::info,
              format("tuning, {} of {}: {}: {}", done, total, trial.method,
                     trial.rejection.empty() ? format_seconds(trial.seconds) : trial.rejection));
}

}  // namespace

Products::Products(Accelerator& accelerator, const Context& context, Modules& modules)
    : accelerator_(accelerator),
      context_(context),
      factory_(context, modules),
      tunings_(format("{}, {} multiprocessors", context.name(), context.multiprocessors()),
               [this] { return factory_.versions(); }) {}

std::unique_ptr<Kernel> Products::kernel(const Product& product, const ProductPolicy& policy,
                                         Counters& counters) {
  return first_that_works(product, policy, counters).kernel;
}

bool Products::takes(const ProductChain& chain, const ProductPolicy& policy) {
  return chooser(policy).choice(chain).has_value();
}

std::unique_ptr<Kernel> Products::kernel(const ProductChain& chain, const ProductPolicy& policy,
                                         Counters& counters) {
  const std::optional<ProductChoice> choice = chooser(policy).choice(chain);
  if (!choice) throw DeviceError("another process has just tuned it otherwise");
  return factory_.kernel(*choice, chain, counters);
}

ProductTrial Products::time(const Product& product, const ProductPolicy& policy) {
  Counters unreported;
  const TestBed bed(product, accelerator_);
  const Made made = first_that_works(bed.product(), policy, unreported);
  return trial_of(made.variant, *made.kernel, bed);
}

std::vector<ProductTrial> Products::tune(const Product& product, const TuningProgress& progress) {
  Counters unreported;
  const TestBed bed(product, accelerator_);
  Ranking ranking = rank_variants(
      factory_.candidates(bed.product()), bed,
      [&](const ProductVariant& variant) {
        return factory_.kernel({variant}, bed.product(), unreported);
      },
      progress);
  if (const auto loss = context_.loss()) throw DeviceError(*loss);
  if (ranking.winner) tunings_.store(product, *ranking.winner);
  return std::move(ranking.trials);
}

Products::Made Products::first_that_works(const Product& product, const ProductPolicy& policy,
                                          Counters& counters) {
  const std::vector<ProductChoice> choices = chooser(policy).choices(product);
  for (const ProductChoice& choice : std::span(choices).first(choices.size() - 1)) {
    try {
      return {choice.variant, factory_.kernel(choice, product, counters)};
    } catch (const DeviceError& error) {
      log_message(LogLevel::info, format("a product takes a slower method: {}", error.what()));
    }
  }
  return {choices.back().variant, factory_.kernel(choices.back(), product, counters)};
}

ProductChooser Products::chooser(const ProductPolicy& policy) {
  const bool may_search = policy.tune && !policy.spare_memory;
  return {context_.architecture(), context_.multiprocessors(), policy,
          [this, may_search](const Product& product) { return winner(product, may_search); }};
}

std::optional<ProductVariant> Products::winner(const Product& product, bool may_search) {
  if (!may_search) return tunings_.find(product);
  const std::scoped_lock lock(searching_);
  if (auto known = tunings_.find(product)) return known;
  const auto give_up = [&product](const Error& error) {
    log_message(LogLevel::warn, format("{} is not tuned: {}", class_of(product), error.what()));
  };
  try {
    tune(product, log_trial);
  } catch (const MemoryError& error) {
    give_up(error);
  } catch (const DeviceError& error) {
    give_up(error);
  }
  return tunings_.find(product);
}

}  // namespace muricea::cuda
