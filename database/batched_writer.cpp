#include "database/batched_writer.h"

#include <thread>
#include <utility>

namespace hone {
namespace {

constexpr size_t writes_in_batch = 2000;  // Under a tenth of a second's work.
constexpr std::chrono::milliseconds pause_for_others{3};

}  // namespace

void BatchedWriter::commit_if_full() {
  if (writes_.size() < writes_in_batch) return;
  commit();
  std::this_thread::sleep_for(pause_for_others);
}

void BatchedWriter::commit() {
  if (writes_.empty()) return;
  const Transaction transaction(*connection_, Transaction::Intent::write);
  for (const std::function<void()>& write : std::exchange(writes_, {})) write();
  transaction.commit();
}

}  // namespace hone
