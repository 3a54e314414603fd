#ifndef POSENC_SERVER_LIMITS_TICKER_H_
#define POSENC_SERVER_LIMITS_TICKER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace posenc {

// Runs `tick` on a thread of its own, with a `pause` before each time, until it
// is destroyed.
class Ticker {
 public:
  Ticker(std::chrono::nanoseconds pause, std::function<void()> tick)
      : thread_([pause, tick = std::move(tick)](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any woken;
          while (!woken.wait_for(lock, stop, pause,
                                 [&] { return stop.stop_requested(); })) {
            tick();
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_LIMITS_TICKER_H_
