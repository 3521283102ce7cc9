#include "tracker/archive.h"

#include <utility>

#include "tracker/sync.h"

namespace hone {
namespace {

// Past this, results are not filed as they pass. The tuner brings them when it next catches up.
constexpr size_t most_chores = 10'000;
constexpr std::chrono::milliseconds idle_time{100};

}  // namespace

StoredTask stored_task(const rpc::TrialJob& job) {
  const TrialTask& task = job.batch.task;
  return {job.labels.task_name, task.kernel, job.labels.structure,
          task.sizes,           task.target, job.labels.conditions};
}

std::vector<StoredTrial> stored_trials(const rpc::TrialJob& job, const BatchResult& result,
                                       const std::string& device) {
  std::vector<StoredTrial> trials;
  for (size_t i = 0; i < result.measurements.size(); ++i) {
    if (result.measurements[i].failure == Failure::interrupted) continue;
    const std::string& schedule = job.batch.candidates.at(i).schedule;
    trials.push_back({schedule, result.measurements[i], job.labels.generator, device,
                      schedule == job.labels.default_schedule});
  }
  return trials;
}

Archive::Archive(Database database, rpc::Notify log)
    : database_(std::move(database)),
      log_(std::move(log)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

Archive::~Archive() = default;

void Archive::file(rpc::Job job, rpc::Report report) {
  post([this, job = std::move(job), report = std::move(report)] {
    const rpc::TrialJob unpacked = rpc::unpack_trial_job(job);
    if (unpacked.labels.task_name.empty()) return;
    const BatchResult result = rpc::batch_result_of(report, unpacked.batch.candidates.size());
    if (unfiled_.size() < most_chores)
      unfiled_.push_back({stored_task(unpacked), stored_trials(unpacked, result, report.device)});
    store();
  });
}

void Archive::save(std::vector<SavedDevice> devices) {
  post([this, devices = std::move(devices)] {
    unsaved_ = devices;
    store();
  });
}

void Archive::answer(rpc::Query query, std::function<void(rpc::Answer)> reply) {
  post([this, query = std::move(query), reply = std::move(reply)] {
    attempt([this] { database_.wake(); });
    rpc::Answer answer;
    try {
      // Reading can do without.
      if (query.topic == rpc::Topic::import_lines) database_.wake();
      answer = answer_from(database_, query);
    } catch (const std::runtime_error& error) {
      answer.problem = error.what();
      complain(error);
    }
    answer.number = query.number;
    reply(std::move(answer));
  });
}

void Archive::post(std::function<void()> chore) {
  const std::scoped_lock lock(mutex_);
  if (chores_.size() < most_chores) chores_.push_back(std::move(chore));
  changed_.notify_one();
}

void Archive::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    const bool has_chore =
        changed_.wait_for(lock, stop, idle_time, [&] { return !chores_.empty(); });
    const bool is_last = !has_chore && stop.stop_requested();
    std::function<void()> chore = [this] { tidy(); };
    if (has_chore) {
      chore = std::move(chores_.front());
      chores_.pop_front();
    }
    lock.unlock();
    attempt(chore);
    if (is_last) return;
  }
}

void Archive::attempt(const std::function<void()>& chore) {
  try {
    chore();
  } catch (const std::runtime_error& error) {  // A file that goes makes std::filesystem throw too.
    complain(error);
  }
}

void Archive::complain(const std::runtime_error& error) {
  if (std::exchange(last_problem_, error.what()) != error.what())
    log_(fmt::format("cannot file results: {}", error.what()));
}

void Archive::store() {
  database_.wake();
  for (; !unfiled_.empty(); unfiled_.pop_front())
    database_.add(unfiled_.front().task, unfiled_.front().trials);
  if (unsaved_) database_.set_tracker_state(devices_text(*unsaved_));
  unsaved_.reset();
  if (!std::exchange(last_problem_, "").empty()) log_("results are being filed again");
}

void Archive::tidy() {
  database_.follow_file();
  if (!unfiled_.empty() || unsaved_) store();
  database_.rest();
}

}  // namespace hone
