#pragma once

#include <chrono>
#include <stop_token>
#include <thread>

namespace hone {

/// A stop token that fires at a given time, or soon after another token does.
class Deadline {
 public:
  Deadline(std::chrono::steady_clock::time_point time, const std::stop_token& sooner)
      : timer_([this, time, sooner](const std::stop_token& destroyed) {
          while (!destroyed.stop_requested() && !sooner.stop_requested() &&
                 std::chrono::steady_clock::now() < time) {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
          }
          source_.request_stop();
        }) {}

  std::stop_token token() const { return source_.get_token(); }
  bool has_passed() const { return source_.stop_requested(); }

 private:
  std::stop_source source_;
  std::jthread timer_;
};

}  // namespace hone
