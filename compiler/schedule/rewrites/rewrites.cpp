#include "compiler/schedule/rewrites/rewrites.h"

#include <algorithm>

#include "compiler/kernel/simplify.h"
#include "compiler/schedule/rewrites/widen.h"
#include "compiler/schedule/schedule.h"

namespace hone {
namespace {

const Rewrite& rewrite_named(const std::string& name) {
  const std::span<const Rewrite> table = all_rewrites();
  const auto found = std::ranges::find(table, name, &Rewrite::name);
  if (found == table.end()) throw IllegalSchedule("there is no rewrite `{}`", name);
  return *found;
}

bool has_guard(const std::string& name) { return rewrite_named(name).guard != nullptr; }

Kernel matched(const std::optional<Kernel>& result, const std::string& name) {
  if (!result) throw IllegalSchedule("the rewrite `{}` does not match this kernel", name);
  return remove_unused_stages(simplify(*result));
}

}  // namespace

Kernel apply_rewrites(const Kernel& kernel, const std::vector<std::string>& names) {
  Kernel result = widen_half_scans(remove_unused_stages(simplify(kernel)));
  for (const std::string& name : names) result = matched(rewrite_named(name).apply(result), name);
  if (std::ranges::count_if(names, has_guard) > 1)
    throw IllegalSchedule("only one of a schedule's rewrites may need a guard");
  return result;
}

Kernel apply_with_cleanups(const Kernel& kernel, std::vector<std::string>& names) {
  Kernel rewritten = apply_rewrites(kernel, names);
  for (const Rewrite& row : all_rewrites()) {
    if (row.purpose != Rewrite::Purpose::cleanup || !row.apply(rewritten)) continue;
    names.push_back(row.name);
    rewritten = apply_rewrites(rewritten, {row.name});
  }
  return rewritten;
}

std::vector<const Rewrite*> matching_rewrites(const Kernel& kernel, Rewrite::Purpose purpose) {
  const Kernel plain = apply_rewrites(kernel, {});
  std::vector<const Rewrite*> rows;
  for (const Rewrite& row : all_rewrites()) {
    if (row.purpose == purpose && row.apply(plain)) rows.push_back(&row);
  }
  return rows;
}

Accuracy accuracy_of(const std::vector<std::string>& names) {
  Accuracy loosest = Accuracy::reorders;
  for (const std::string& name : names) loosest = std::max(loosest, rewrite_named(name).accuracy);
  return loosest;
}

bool has_rewrite(const Kernel& kernel, Accuracy accuracy) {
  const Kernel plain = apply_rewrites(kernel, {});
  return std::ranges::any_of(all_rewrites(), [&](const Rewrite& row) {
    return row.accuracy == accuracy && row.apply(plain);
  });
}

double most_saving(const Kernel& kernel, Accuracy loosest, bool widens_bytes) {
  double saving = 1;
  for (const Rewrite* row : matching_rewrites(kernel, Rewrite::Purpose::arithmetic)) {
    if (row->accuracy <= loosest && (widens_bytes || !row->widens_bytes))
      saving = std::max(saving, row->most_saving);
  }
  return saving;
}

std::optional<Kernel> guard_of(const Kernel& kernel, const std::vector<std::string>& names) {
  const auto name = std::ranges::find_if(names, has_guard);
  if (name == names.end()) return std::nullopt;
  return matched(rewrite_named(*name).guard(apply_rewrites(kernel, {names.begin(), name})), *name);
}

}  // namespace hone
