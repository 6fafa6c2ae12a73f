#include "muricea/core/system/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "muricea/core/layout.h"
#include "muricea/core/system/cpu_quota.h"
#include "muricea/core/system/thread_settings.h"

namespace muricea {
namespace {

// How long an idle worker spins before it sleeps. A graph's next kernel usually arrives within this
// time, and waking a sleeping thread would take a good part of it.
constexpr std::chrono::microseconds kWakefulTime(150);
constexpr int kMostHelpers = 1024;

// Spins for a few microseconds, or until `is_done()`. A system call would be late by one of its
// own.
template <class Condition>
void spin_briefly(const Condition& is_done) {
  constexpr int kTurns = 128;
  for (int turn = 0; turn < kTurns && !is_done(); ++turn) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

// One call of `parallel_for`. Each worker starts on its own range of tasks, so that from kernel to
// kernel it gets the data that is already in its cache. It then steals from the other ranges.
class Job {
 public:
  Job(const Tasks& tasks, int threads) : tasks_(tasks), ranges_(std::min(threads, kMostRanges)) {
    for (int i = 0; i < ranges_; ++i) next_[i].task.store(start_of(i), std::memory_order_relaxed);
  }

  void work(int worker) {
    for (int i = 0; i < ranges_; ++i) {
      const int range = (worker + i) % ranges_;
      const std::int64_t end = start_of(range + 1);
      std::atomic<std::int64_t>& next = next_[range].task;
      while (next.load(std::memory_order_relaxed) < end) {
        if (const std::int64_t task = next++; task < end) tasks_.run(tasks_.context, task, worker);
      }
    }
  }

 private:
  static constexpr int kMostRanges = 64;
  struct alignas(64) Next {
    std::atomic<std::int64_t> task;
  };

  std::int64_t start_of(int range) const {
    return ceil_divide<std::int64_t>(tasks_.count * range, ranges_);
  }

  const Tasks& tasks_;
  int ranges_;
  std::array<Next, kMostRanges> next_;
};

// A worker thread, and the one job that it has currently been offered.
class alignas(64) Helper {
 public:
  bool offer(Job& job, int worker) {
    Job* none = nullptr;
    if (job_.load(std::memory_order_relaxed) != nullptr ||
        !job_.compare_exchange_strong(none, &job))
      return false;
    worker_ = worker;
    set(State::offered);
    return true;
  }

  // Withdraws the offer of this job, if there was one. Returns once the thread has either finished
  // the job or can no longer start it.
  void dismiss(const Job& job) {
    if (job_ != &job) return;
    State offered = State::offered;
    if (!state_.compare_exchange_strong(offered, State::idle)) await(State::idle);
    job_ = nullptr;
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "muricea");
    while (true) {
      await(State::offered);
      State offered = State::offered;
      if (!state_.compare_exchange_strong(offered, State::working)) continue;
      job_.load()->work(worker_);
      set(State::idle);
    }
  }

 private:
  enum class State : std::uint8_t { idle, offered, working };

  void set(State state) {
    state_ = state;
    ++changes_;
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

  // Spins and then sleeps until the state is `wanted`. A thread that wakes for an offer that has
  // already been withdrawn spins again, in case another follows.
  void await(State wanted) {
    while (state_ != wanted) {
      const unsigned seen = changes_;
      const auto has_news = [&] { return state_ == wanted || changes_ != seen; };
      const auto until = std::chrono::steady_clock::now() + kWakefulTime;
      spin_briefly(has_news);
      while (!has_news() && std::chrono::steady_clock::now() < until) {
        std::this_thread::yield();
        spin_briefly(has_news);
      }
      if (has_news()) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      changed_.wait(lock, has_news);
      --sleepers_;
    }
  }

  std::atomic<Job*> job_ = nullptr;
  std::atomic<State> state_ = State::idle;
  std::atomic<unsigned> changes_ = 0;
  std::atomic<int> sleepers_ = 0;
  int worker_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

// A cached `is_demoted()`, as of this thread's first job or its last attempt to start a helper.
bool& caller_is_demoted() {
  thread_local bool demoted = is_demoted();
  return demoted;
}

// The quota is cached in an atomic, because a static with a dynamic initialiser has a lock that a
// forked child could find held.
int within_quota(const Cores& cores) {
  static constinit std::atomic<int> quota = 0;
  if (quota == 0) quota = cpu_quota().value_or(INT32_MAX);
  return std::min(cores.count(), quota.load());
}

// Several jobs can run at once. Each caller also works on its own job, so none has to wait for a
// free helper.
class Pool {
 public:
  explicit Pool(bool for_demoted) : for_demoted_(for_demoted) {}

  void run(const Tasks& tasks, int threads) {
    threads = static_cast<int>(std::min<std::int64_t>(threads, tasks.count));
    if (threads > core_count_) widen();
    Job job(tasks, threads);
    int asked = 0;
    for (int workers = 1; workers < threads && (asked < count_ || grow(threads)); ++asked) {
      if (helpers_[asked]->offer(job, workers)) ++workers;
    }
    job.work(0);
    for (int i = 0; i < asked; ++i) helpers_[i]->dismiss(job);
  }

 private:
  // Extends the helpers' affinity, since the main thread may have been pinned when they started.
  // This runs only when a job wants more cores than the pool has, which keeps system calls out of
  // other jobs.
  void widen() {
    const Cores offered = Cores::of_process();
    const std::scoped_lock lock(growing_);
    cores_.add(offered);
    if (cores_.count() == core_count_) return;
    core_count_ = cores_.count();
    for (int i = 0; i < count_; ++i) cores_.apply_to(threads_[i]);
  }

  // Starts one more helper, if allowed. The limit is twice the cores, because jobs that wait for a
  // GPU need helpers of their own even while another job uses every core.
  bool grow(int threads) try {
    const std::scoped_lock lock(growing_);
    if (count_ >= std::min(std::max(threads - 1, 2 * within_quota(cores_)), kMostHelpers))
      return false;
    caller_is_demoted() = is_demoted();
    if (caller_is_demoted() != for_demoted_) return false;
    auto helper = std::make_unique<Helper>();
    std::thread thread =
        start_shared_thread(cores_, [serving = helper.get()] { serving->serve(); });
    threads_[count_] = thread.native_handle();
    thread.detach();
    helpers_[count_] = helper.release();
    ++count_;
    return true;
  } catch (const std::exception&) {
    return false;  // the existing threads do the work
  }

  bool for_demoted_;
  std::mutex growing_;
  Cores cores_;
  std::atomic<int> core_count_ = 0;
  std::array<pthread_t, kMostHelpers> threads_ = {};
  std::array<Helper*, kMostHelpers> helpers_ = {};
  std::atomic<int> count_ = 0;
};

// Helpers that a demoted thread starts inherit its low priority, so they get a pool of their own.
struct Pools {
  Pool usual{/*for_demoted=*/false};
  Pool demoted{/*for_demoted=*/true};
};

// The pools are never destroyed, so that exit does not wait for their threads. A forked child has
// none of those threads, and starts new pools.
constinit std::atomic<Pools*> current_pools = nullptr;

[[gnu::constructor]] void forget_pools_on_fork() {
  pthread_atfork(nullptr, nullptr, [] { current_pools = nullptr; });
}

// Returns null if there is no memory for the pools.
Pool* pool() try {
  Pools* current = current_pools;
  if (current == nullptr) {
    auto made = std::make_unique<Pools>();
    if (current_pools.compare_exchange_strong(current, made.get())) current = made.release();
  }
  return caller_is_demoted() ? &current->demoted : &current->usual;
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace

int process_threads() { return within_quota(Cores::of_process()); }

void run_tasks(const Tasks& tasks, int threads) {
  if (tasks.count == 0) return;
  if (Pool* helpers = pool()) return helpers->run(tasks, threads);
  Job(tasks, 1).work(0);
}

}  // namespace muricea
