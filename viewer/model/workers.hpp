// Long work, off the UI thread. Everything here is called on that thread.
#pragma once

#include <QObject>
#include <QString>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "viewer/model/document.hpp"
#include "viewer/model/signal.hpp"

namespace prof::viewer {

class Workers {
 public:
  using Clock = std::chrono::steady_clock;
  // Runs on a worker, and returns what to do with its result on the UI thread.
  using Work = std::function<std::function<void()>(std::size_t worker, const Progress&)>;

  // The title of work that only improves on what is already shown.
  static constexpr const char* kRefining = "Refining the overview";

  struct Task {
    QString title;
    QString queue;  // tasks of one queue never run at once
    Work work;
    // With the cause, or with nothing if the user cancelled it.
    std::function<void(const QString&)> on_failure;
    Clock::time_point since = Clock::now();
    std::atomic<bool> is_over = false;
    std::atomic<std::int64_t> done = 0;
    std::atomic<std::int64_t> total = 0;
  };
  using TaskPtr = std::shared_ptr<Task>;

  Workers();
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  void submit(const TaskPtr& task);
  // The one that has been waited for longest, if any.
  [[nodiscard]] TaskPtr oldest() const;
  [[nodiscard]] bool is_only_refining() const;
  void cancel_all();

  Signal<> submitted;

 private:
  void serve(std::size_t worker);
  TaskPtr take(std::unique_lock<std::mutex>& lock);
  std::function<void()> run(Task& task, std::size_t worker) const;

  QObject receiver_;
  std::vector<TaskPtr> unanswered_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<TaskPtr> waiting_;
  std::vector<QString> busy_queues_;
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

// One question at a time: asking again, or the end of the job, drops the answer to the last.
class Job {
 public:
  // Whatever can take hundreds of megabytes takes turns, which bounds the memory.
  static constexpr const char* kLargeQueue = "large";

  Job(Workers& workers, QString title, std::function<void(const QString&)> on_failure,
      const char* queue = nullptr)
      : workers_(workers),
        title_(std::move(title)),
        queue_(queue != nullptr ? queue : title_),
        on_failure_(std::move(on_failure)) {}
  ~Job() { drop(); }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] bool is_running() const { return task_ && !task_->is_over; }
  void drop() {
    if (task_) task_->is_over = true;
  }

  // ask(trace, progress) runs on a worker, and use(its result) on the UI thread.
  template <class Ask, class Use>
  void start(const DocumentPtr& document, const Ask& ask, const Use& use) {
    start([=](std::size_t worker,
              const Progress& progress) { return ask(document->traces[1 + worker], progress); },
          use);
  }

  // The same with ask(worker, progress), for what needs no open trace.
  template <class Ask, class Use>
  void start(const Ask& ask, const Use& use) {
    submit([=](std::size_t worker, const Progress& progress) -> std::function<void()> {
      return [use, result = ask(worker, progress)]() mutable { use(std::move(result)); };
    });
  }

 private:
  void submit(Workers::Work work);

  Workers& workers_;
  QString title_;
  QString queue_;
  std::function<void(const QString&)> on_failure_;
  Workers::TaskPtr task_;
};

}  // namespace prof::viewer
