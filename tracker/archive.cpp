#include "tracker/archive.h"

#include <sstream>

#include "database/exchange.h"
#include "runtime/error.h"

namespace hone {
namespace {

using rpc::Topic;

constexpr size_t page_bytes = 256 << 10;
// Past this, results are not filed as they pass. The tuner brings them when it next catches up.
constexpr size_t most_chores = 10'000;

rpc::Answer list_fingerprints(const Database& database, const std::string& after) {
  const Fingerprints parts = fingerprints(database);
  rpc::Answer answer;
  auto part = parts.upper_bound(after);
  for (; part != parts.end() && answer.text.size() < page_bytes; ++part) {
    answer.text += fmt::format("{} {}\n", part->first, part->second);
  }
  answer.cursor = part == parts.end() ? 0 : 1;
  return answer;
}

rpc::Answer answer_from(Database& database, const rpc::Query& query) {
  if (query.topic == Topic::fingerprints) return list_fingerprints(database, query.text);
  if (query.topic == Topic::export_part) {
    Page page = export_part(database, query.text, query.cursor, page_bytes);
    return {.text = std::move(page.lines), .cursor = page.next};
  }
  std::istringstream lines(query.text);
  import_lines(database, lines, "the results sent");
  return {};
}

Fingerprints tracker_fingerprints(rpc::Client& client, const std::stop_token& stop) {
  Fingerprints parts;
  std::string last;
  while (const auto answer = client.ask({.topic = Topic::fingerprints, .text = last}, stop)) {
    std::istringstream lines(answer->text);
    while (lines >> last) lines >> parts[last];
    if (answer->cursor == 0) break;
  }
  return parts;
}

void fetch_part(Database& database, rpc::Client& client, const std::string& part,
                const std::stop_token& stop) {
  int64_t cursor = 0;
  while (const auto answer =
             client.ask({.topic = Topic::export_part, .text = part, .cursor = cursor}, stop)) {
    std::istringstream lines(answer->text);
    import_lines(database, lines, "the tracker's results");
    cursor = answer->cursor;
    if (cursor == 0) break;
  }
}

void send_part(const Database& database, rpc::Client& client, const std::string& part,
               const std::stop_token& stop) {
  for (int64_t cursor = 0; !stop.stop_requested();) {
    Page page = export_part(database, part, cursor, page_bytes);
    client.ask({.topic = Topic::import_lines, .text = std::move(page.lines)}, stop);
    cursor = page.next;
    if (cursor == 0) break;
  }
}

bool differs(const Fingerprints& parts, const std::string& part, int64_t fingerprint) {
  const auto found = parts.find(part);
  return found == parts.end() || found->second != fingerprint;
}

}  // namespace

StoredTask stored_task(const rpc::TrialJob& job) {
  const TrialTask& task = job.batch.task;
  return {job.task_name, task.kernel, job.structure, task.sizes, task.target, job.conditions};
}

std::vector<StoredTrial> stored_trials(const rpc::TrialJob& job, const BatchResult& result,
                                       const std::string& device) {
  std::vector<StoredTrial> trials;
  for (size_t i = 0; i < result.measurements.size(); ++i) {
    if (result.measurements[i].failure == Failure::interrupted) continue;
    const std::string& schedule = job.batch.candidates.at(i).schedule;
    trials.push_back({schedule, result.measurements[i], job.generator, device,
                      schedule == job.default_schedule});
  }
  return trials;
}

Archive::Archive(Database database, rpc::Notify log)
    : database_(std::move(database)),
      log_(std::move(log)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

Archive::~Archive() = default;

void Archive::file(rpc::Parcel job, rpc::Report report) {
  post([this, parcel = std::move(job), report = std::move(report)] {
    const rpc::TrialJob unpacked = rpc::unpack_trial_job(parcel);
    const BatchResult result = rpc::batch_result_of(report, unpacked.batch.candidates.size());
    database_.add(stored_task(unpacked), stored_trials(unpacked, result, report.device));
  });
}

void Archive::answer(rpc::Query query, std::function<void(rpc::Answer)> reply) {
  post([this, query = std::move(query), reply = std::move(reply)] {
    rpc::Answer answer;
    try {
      answer = answer_from(database_, query);
    } catch (const Error& error) {
      answer.problem = error.what();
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
  for (std::unique_lock lock(mutex_);
       changed_.wait(lock, stop, [&] { return !chores_.empty(); });) {
    const std::function<void()> chore = std::move(chores_.front());
    chores_.pop_front();
    lock.unlock();
    try {
      chore();
    } catch (const Error& error) {
      log_(fmt::format("cannot file results: {}", error.what()));
    }
    lock.lock();
  }
}

void catch_up(Database& database, rpc::Client& client, const std::stop_token& stop) {
  const Fingerprints theirs = tracker_fingerprints(client, stop);
  const Fingerprints ours = fingerprints(database);
  for (const auto& [part, fingerprint] : theirs) {
    if (!stop.stop_requested() && differs(ours, part, fingerprint))
      fetch_part(database, client, part, stop);
  }

  for (const auto& [part, fingerprint] : fingerprints(database)) {
    if (differs(theirs, part, fingerprint)) send_part(database, client, part, stop);
  }
}

}  // namespace hone
