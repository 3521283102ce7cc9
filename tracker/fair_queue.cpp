#include "tracker/fair_queue.h"

#include <tuple>

namespace hone {

using namespace rpc;

void FairQueue::push(const JobId& job, int priority) {
  Share& share = shares_[job.client];
  if (share.waiting.empty()) share.used = std::max(share.used, floor_);
  if (share.waiting.emplace(-int64_t{priority}, job.number).second) ++size_;
}

void FairQueue::erase(const JobId& job, int priority) {
  size_ -= shares_.at(job.client).waiting.erase({-int64_t{priority}, job.number});
}

std::optional<JobId> FairQueue::next(const std::function<bool(const JobId&)>& suits) const {
  std::optional<std::tuple<int64_t, int, Clock::duration, JobId>> best;
  for (const auto& [client, share] : shares_) {
    for (const auto& [rank, number] : share.waiting) {
      if (!suits({client, number})) continue;
      const std::tuple claim{rank, share.devices, share.used, JobId{client, number}};
      if (!best || claim < *best) best = claim;
      break;
    }
  }
  return best ? std::optional(std::get<JobId>(*best)) : std::nullopt;
}

void FairQueue::begin_use(Peer client) {
  Share& share = shares_.at(client);
  ++share.devices;
  floor_ = std::max(floor_, share.used);
}

void FairQueue::end_use(Peer client, Clock::duration time) {
  Share& share = shares_.at(client);
  --share.devices;
  share.used += time;
}

std::vector<JobId> FairQueue::jobs() const {
  std::vector<JobId> jobs;
  for (const auto& [client, share] : shares_) {
    for (const auto& [rank, number] : share.waiting) jobs.push_back({client, number});
  }
  return jobs;
}

}  // namespace hone
