#include "database/benchmarks.h"

#include <sodium.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "database/rows.h"
#include "runtime/base/hash.h"
#include "runtime/base/json.h"
#include "runtime/target/identity.h"

namespace hone {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeptBuild, name, sizes, setting, pieces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BenchRecord, time, name, sizes, target, label, median_ms, p99_ms,
                                   against, ratio, is_regression)

namespace {

using Json = nlohmann::json;

constexpr const char* label_kind = "label";
constexpr const char* piece_kind = "piece";
constexpr const char* record_kind = "benchmark";

/// As facts, builds travel with exports, merges and trackers, so a piece must fit a message.
constexpr size_t piece_bytes = 192 << 10;
constexpr int base64 = sodium_base64_VARIANT_ORIGINAL;

struct Label {
  std::string label;
  std::string identity;
  std::vector<KeptBuild> builds;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Label, label, identity, builds)

template <typename T>
T parse(const std::string& text) try {
  return parse_json(text).get<T>();
} catch (const Json::exception& error) {
  throw InputError("a stored benchmark is damaged: {}", message_of(error));
}

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string key_of(const std::string& label, const Target& target) {
  return key_of_text(identity_of(target) + "\n" + label);
}

std::string encoded(std::string_view bytes) {
  std::vector<char> text(sodium_base64_encoded_len(bytes.size(), base64));
  return sodium_bin2base64(text.data(), text.size(),
                           reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                           base64);
}

/// Empty if the text is damaged.
std::string decoded(const std::string& text) {
  std::string bytes(text.size(), 0);
  size_t size = 0;
  sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                    text.size(), nullptr, &size, nullptr, base64);
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::vector<KeptBuild> kept_builds(const Database& database, const std::string& label,
                                   const Target& target) {
  const std::optional<Fact> fact =
      find_fact(database.connection(), label_kind, key_of(label, target));
  return fact ? parse<Label>(fact->value).builds : std::vector<KeptBuild>();
}

std::vector<std::string> labels_in(const Database& database, const Target& target) {
  std::vector<std::string> labels;
  for (const Fact& fact : select_facts(database.connection(), "kind = ?1", label_kind)) {
    if (Label each = parse<Label>(fact.value); each.identity == identity_of(target))
      labels.push_back(std::move(each.label));
  }
  std::ranges::sort(labels);
  return labels;
}

std::string read_build(const Database& database, const KeptBuild& build) {
  std::string bytes;
  for (const std::string& hash : build.pieces) {
    const std::optional<Fact> piece = find_fact(database.connection(), piece_kind, hash);
    if (!piece)
      throw InputError("a part of the kept build of {} is missing; save it again", build.name);
    bytes += decoded(piece->value);
  }
  return bytes;
}

void keep_build(Database& database, const std::string& label, const Target& target, KeptBuild build,
                std::string_view bytes) {
  Database::Connection& connection = database.connection();
  const Transaction transaction(connection, Transaction::Intent::write);
  for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
    const std::string_view piece = bytes.substr(at, piece_bytes);
    revise_fact(connection, piece_kind, build.pieces.emplace_back(to_string(content_hash(piece))),
                encoded(piece));
  }
  Label kept{label, identity_of(target), kept_builds(database, label, target)};
  std::erase_if(kept.builds, [&](const KeptBuild& each) {
    return each.name == build.name && each.sizes == build.sizes;
  });
  kept.builds.push_back(std::move(build));
  revise_fact(connection, label_kind, key_of(label, target), text_of(kept));
  connection.change(
      "DELETE FROM facts WHERE kind = ?1 AND name NOT IN (SELECT t.atom FROM facts f, "
      "json_tree(f.value) t WHERE f.kind = ?2 AND t.type = 'text')",
      std::string(piece_kind), std::string(label_kind));
  transaction.commit();
}

std::string add_bench_record(Database& database, const BenchRecord& record) {
  const std::string value = text_of(record);
  const Fact fact{record_kind, key_of_text(value), 1, value};
  const Transaction transaction(database.connection(), Transaction::Intent::write);
  insert_fact(database.connection(), fact);
  transaction.commit();
  return fact.part();
}

std::vector<BenchRecord> bench_records(const Database& database) {
  std::vector<BenchRecord> records;
  for (const Fact& fact : select_facts(database.connection(), "kind = ?1", record_kind))
    records.push_back(parse<BenchRecord>(fact.value));
  std::ranges::stable_sort(records, {}, &BenchRecord::time);
  return records;
}

void verify_benchmarks(const std::string& kind, const std::string& value) {
  if (kind == label_kind) parse<Label>(value);
  if (kind == record_kind) parse<BenchRecord>(value);
}

std::string part_of_label(const std::string& label, const Target& target) {
  return Fact{label_kind, key_of(label, target)}.part();
}

std::string part_of_piece(const std::string& hash) { return Fact{piece_kind, hash}.part(); }

}  // namespace hone
