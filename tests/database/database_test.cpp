#include "database/database.h"

#include <gmock/gmock.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "database/connection.h"
#include "database/exchange.h"
#include "database/parts.h"
#include "database/upkeep.h"
#include "runtime/base/file.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"

// Takes the place of the C library's: a folder named "type-0x6969" seems to be on NFS, and so on.
extern "C" int statfs(const char* path, struct statfs* info) {
  const char* mark = std::strstr(path, "/type-");
  info->f_type = mark != nullptr ? std::strtol(mark + 6, nullptr, 16) : EXT4_SUPER_MAGIC;
  return 0;
}

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Mode = Database::Connection::Mode;

const Target board{"aarch64-linux-gnu", "cortex-a76", {"neon"}, 65536, 524288, 2097152, 4};
const StoredTask dense{"it's \"dense\"; DROP TABLE tasks; <é>",
                       "kernel dense",
                       "shape",
                       {{"n0", 128}, {"n1", 4}},
                       board};
const std::string key = task_key(dense);

StoredTrial timed(const std::string& schedule, double ratio, bool confirmed = true,
                  int generator = 1, double seconds = 0.001) {
  return {
      schedule,
      {.samples = {seconds, seconds / 3 * 3.1, seconds}, .ratio = ratio, .confirmed = confirmed},
      generator,
      "pi",
      schedule == "default"};
}

StoredTrial failed(const std::string& schedule, Failure failure, int generator = 1) {
  return {schedule, {failure, "why"}, generator, "pi"};
}

std::vector<std::string> ranking(const Database& database, int generator = 1) {
  std::vector<std::string> schedules;
  for (const Winner& winner : database.winners(key, generator, 100))
    schedules.push_back(winner.schedule);
  return schedules;
}

std::string exported(const Database& database) {
  std::ostringstream lines;
  export_lines(database, lines);
  return lines.str();
}

class DatabaseTest : public testing::Test {
 protected:
  void add(const std::vector<StoredTrial>& trials) { database.add(dense, trials); }

  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(other.path()))
      names.insert(entry.path().filename());
    return names;
  }

  ScratchFolder folder;
  ScratchFolder other;
  Database database = Database::open(folder / "what?#%.db");
};

TEST_F(DatabaseTest, GivesBackWhatWasAddedAndSkipsRepeats) {
  const std::vector trials{timed("default", 1), timed("a", 0.1 + 0.2, false),
                           failed("b", Failure::crash)};
  add(trials);
  add(trials);
  EXPECT_EQ(database.trials(key), trials);
  const TaskSummary task = database.tasks(1).at(0);
  EXPECT_EQ(task.task.name, dense.name);
  EXPECT_EQ(task.task.sizes, dense.sizes);
  EXPECT_EQ(task.task.target, board);
  EXPECT_EQ(task.records, 3);
}

TEST_F(DatabaseTest, BestIsTheLowestMedianConfirmedRatioNotTheLowestTime) {
  add({timed("default", 1), timed("lucky", 0.1, false), timed("fast board", 0.9, true, 1, 1e-6),
       timed("steady", 0.7), timed("once lucky", 0.2), timed("once lucky", 0.8),
       timed("once lucky", 0.85)});
  EXPECT_THAT(ranking(database), ElementsAre("steady", "once lucky", "fast board", "default"));
}

TEST_F(DatabaseTest, OnlyAWrongResultBarsAConfirmedSchedule) {
  add({timed("a", 0.5), timed("b", 0.6), failed("a", Failure::wrong_result), timed("a", 0.4),
       failed("b", Failure::timeout), failed("b", Failure::runner_lost),
       failed("b", Failure::crash)});
  EXPECT_THAT(ranking(database), ElementsAre("b"));
  add({timed("a", 0.9, true, 2)});
  EXPECT_THAT(ranking(database, 2), ElementsAre("a", "b"));
  EXPECT_THAT(ranking(database, 1), ElementsAre("b"));
}

TEST_F(DatabaseTest, OlderWinnersServeUntilTheyFailUnderTheNewGenerator) {
  add({timed("a", 0.5), timed("b", 0.6), timed("c", 0.7)});
  EXPECT_THAT(ranking(database, 2), ElementsAre("a", "b", "c"));
  add({failed("a", Failure::build_error, 2), failed("b", Failure::timeout, 2)});
  EXPECT_THAT(ranking(database, 2), ElementsAre("b", "c"));
}

TEST_F(DatabaseTest, ARatioThatIsNoNumberNeverWins) {
  add({timed("default", 1), timed("nan", std::nan("")), timed("zero", 0)});
  EXPECT_THAT(ranking(database), ElementsAre("default"));
}

TEST_F(DatabaseTest, FindsOtherSizesTargetsAndNeighbours) {
  StoredTask longer = dense, narrower = dense, neighbour = dense, stranger = dense;
  longer.sizes["n0"] = 512;
  narrower.target.threads = 1;
  neighbour.kernel = "kernel wider";
  stranger.kernel = stranger.structure = "conv";
  for (const StoredTask& task : {dense, longer, narrower, neighbour, stranger})
    database.add(task, {{timed("a", 0.5)}});
  const auto keys = [](const std::vector<TaskSummary>& tasks) {
    std::set<std::string> result;
    for (const TaskSummary& task : tasks) result.insert(task.key);
    return result;
  };
  EXPECT_EQ(keys(database.tasks_of_kernel(dense.kernel, 1)),
            (std::set{key, task_key(longer), task_key(narrower)}));
  EXPECT_EQ(keys(database.neighbours("shape", board, 1)),
            (std::set{key, task_key(longer), task_key(neighbour)}));
  EXPECT_EQ(keys(database.tasks_on(narrower.target, 1)), std::set{task_key(narrower)});
}

TEST_F(DatabaseTest, TheOrderOfArrivalChangesNothing) {
  std::mt19937 random(7);
  std::vector<StoredTrial> trials;
  for (int i = 0; i < 200; ++i) {
    const std::string schedule = std::to_string(random() % 30);
    const int generator = 1 + static_cast<int>(random() % 2);
    trials.push_back(random() % 20 == 0
                         ? failed(schedule, Failure::wrong_result, generator)
                         : timed(schedule, 0.25 * static_cast<double>(1 + random() % 4),
                                 random() % 2 == 0, generator));
  }
  add(trials);
  std::shuffle(trials.begin(), trials.end(), random);
  Database first = Database::open(other / "first"), second = Database::open(other / "second");
  first.add(dense, std::span(trials).first(120));
  second.add(dense, std::span(trials).last(120));
  EXPECT_NE(fingerprints(first, {.everything = true}),
            fingerprints(database, {.everything = true}));
  EXPECT_GT(merge(second, first), 0);
  EXPECT_EQ(merge(second, first), 0);
  EXPECT_EQ(ranking(second), ranking(database));
  EXPECT_EQ(fingerprints(second, {.everything = true}),
            fingerprints(database, {.everything = true}));

  Rows view = database.connection().query("SELECT schedule FROM best");
  ASSERT_TRUE(view.next());
  EXPECT_EQ(view.text(0), ranking(second, 2).at(0));
}

TEST_F(DatabaseTest, TheLaterOfTwoFactsWinsInEitherOrderOfMerging) {
  Database copy = Database::open(other / "copy");
  database.set_verdict("model", "z first");
  database.remember_pool("pi5", board);
  merge(copy, database);
  copy.set_verdict("model", "a second");
  merge(copy, database);
  merge(database, copy);
  EXPECT_EQ(copy.verdict("model"), "a second");
  EXPECT_EQ(database.verdict("model"), "a second");
  EXPECT_EQ(copy.pool("pi5"), board);
  EXPECT_EQ(copy.pool("pi4"), std::nullopt);
}

TEST_F(DatabaseTest, ExportAndImportLoseNothingEvenThroughAWindowsEditor) {
  add({timed("default", 1), timed("a\n\tb", 1.0 / 3), failed("c", Failure::wrong_result)});
  database.remember_pool("pi5", board);
  std::string edited = "\xef\xbb\xbf\t\r\n";
  for (const char c : exported(database) + "\n") edited += c == '\n' ? "\r\n" : std::string(1, c);
  std::istringstream lines(edited);
  Database copy = Database::open(other / "copy");
  EXPECT_EQ(import_lines(copy, lines, "file"), 3);
  EXPECT_EQ(exported(copy), exported(database));
  EXPECT_EQ(fingerprints(copy, {.everything = true}), fingerprints(database, {.everything = true}));
  EXPECT_EQ(copy.neighbours("shape", board, 1).size(), 1);
}

TEST_F(DatabaseTest, ABadLineIsNamedAndNothingIsImported) {
  add({timed("a", 1)});
  Database copy = Database::open(other / "copy");
  const auto import = [&](const std::string& text) {
    std::istringstream lines(text);
    import_lines(copy, lines, "file");
  };
  EXPECT_REFUSED(import(exported(database) + "{\"type\": \"tri"), "file:5: ");
  const std::string unfinished = exported(database).substr(0, exported(database).rfind('{'));
  EXPECT_REFUSED(import(unfinished + "{\"type\": \"task\"}"), "key 'name' not found");
  EXPECT_REFUSED(import("{\"type\": \"hone-export\", \"version\": 99}"), "newer Hone");
  EXPECT_REFUSED(import(unfinished + R"({"type": "fact", "kind": "model", "name": "m",)"
                                     R"("revision": 1, "value": "{}"})"),
                 "description of a model is damaged");
  EXPECT_REFUSED(import(""), "empty");
  EXPECT_THAT(copy.tasks(1), IsEmpty());
}

TEST_F(DatabaseTest, AnExportThatLostAnyPartIsRefused) {
  add({timed("default", 1), timed("a", 0.5)});
  database.remember_pool("pi5", board);
  const std::string whole = exported(database);
  Database copy = Database::open(other / "copy");
  const auto import = [&](const std::string& text) {
    std::istringstream lines(text);
    return import_lines(copy, lines, "file");
  };
  for (size_t size = 0; size + 1 < whole.size(); ++size)
    EXPECT_REFUSED(import(whole.substr(0, size)), "file");
  for (size_t start = 0; start < whole.size(); start = whole.find('\n', start) + 1) {
    const std::string before = whole.substr(0, start);
    EXPECT_REFUSED(import(before + whole.substr(whole.find('\n', start))), "file");
    if (start == 0) continue;
    EXPECT_REFUSED(import(before), "truncated");
    EXPECT_REFUSED(import(before + whole), "truncated");
  }
  EXPECT_THAT(copy.tasks(1), IsEmpty());
  EXPECT_THAT(copy.pools(), IsEmpty());
  EXPECT_EQ(import(whole + whole), 2);
}

TEST_F(DatabaseTest, PruningKeepsTheBestTheDefaultAndWrongResults) {
  add({timed("default", 1), timed("best", 0.5), timed("second", 0.6), timed("loser", 3, false),
       failed("wrong", Failure::wrong_result), failed("slow", Failure::timeout)});
  EXPECT_EQ(prune(database, 1), 3);
  EXPECT_EQ(database.trials(key), (std::vector{timed("default", 1), timed("best", 0.5),
                                               failed("wrong", Failure::wrong_result)}));
  EXPECT_THAT(find_damage(database), IsEmpty());
}

TEST_F(DatabaseTest, PruningLeavesANewerGeneratorsRecordsAlone) {
  add({timed("best", 0.5), timed("second", 0.6), timed("newer", 0.7, true, 2)});
  EXPECT_EQ(prune(database, 1), 1);
  EXPECT_EQ(database.trials(key), (std::vector{timed("best", 0.5), timed("newer", 0.7, true, 2)}));
}

TEST_F(DatabaseTest, PruningKeepsWhatAVerdictPrefers) {
  add({timed("best", 0.5), timed("kept", 0.6), timed("third", 0.7)});
  database.set_verdict("model", R"({"rejections": {")" + key + R"(": ["best", "kept"]}})");
  EXPECT_EQ(prune(database, 1), 1);
  EXPECT_THAT(ranking(database), ElementsAre("best", "kept"));
}

TEST_F(DatabaseTest, CheckingFindsAnEditedRecord) {
  add({timed("a", 0.5)});
  database.connection().execute("UPDATE measurements SET ratio = 0.1");
  EXPECT_THAT(find_damage(database), ElementsAre(HasSubstr("were changed")));
}

TEST_F(DatabaseTest, FindsTasksAndRecordsByTheStartOfTheirIds) {
  add({timed("a", 0.5), timed("a", 0.6), timed("b", 0.7)});
  EXPECT_EQ(std::get<std::string>(find_by_id(database, key.substr(0, 8))), key);
  EXPECT_EQ(std::get<Record>(find_by_id(database, record_id(key, "a").substr(0, 8))).trials.size(),
            2);
  EXPECT_REFUSED(find_by_id(database, ""), "several");
  EXPECT_REFUSED(find_by_id(database, "xyz"), "no task or record");
}

TEST_F(DatabaseTest, ABackupIsOneFileAndNeverReplacesOtherData) {
  add({timed("a", 0.5)});
  back_up(Database::open_read_only(folder / "what?#%.db"), other / "backup");
  EXPECT_THAT(files(), ElementsAre("backup"));
  EXPECT_THAT(ranking(Database::open_read_only(other / "backup")), ElementsAre("a"));
  write_file(other / "notes", "my notes");
  EXPECT_REFUSED(back_up(database, other / "notes"), "not a tuning database");
  EXPECT_REFUSED(back_up(database, folder / "what?#%.db"), "itself");
}

TEST_F(DatabaseTest, TheOneFileHoldsEverythingWhileAnotherConnectionStaysOpen) {
  Database::open(folder / "what?#%.db").add(dense, {{timed("a", 0.5)}});
  std::filesystem::copy(folder / "what?#%.db", other / "copy");
  EXPECT_THAT(ranking(Database::open_read_only(other / "copy")), ElementsAre("a"));
}

TEST_F(DatabaseTest, AKilledWriterLosesNoBatch) {
  EXPECT_EXIT(
      {
        Database doomed = Database::open(other / "db");
        doomed.add(dense, {{timed("a", 0.5)}});
        raise(SIGKILL);
      },
      testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(ranking(Database::open_read_only(other / "db")), ElementsAre("a"));
}

TEST_F(DatabaseTest, ReadingCreatesNothing) {
  EXPECT_THAT(Database::open_read_only(other / "missing" / "db").tasks(1), IsEmpty());
  Database::open(other / "db").add(dense, {{timed("a", 0.5)}});
  const std::string before = read_file(other / "db");
  EXPECT_THAT(ranking(Database::open_read_only(other / "db")), ElementsAre("a"));
  EXPECT_THAT(files(), ElementsAre("db"));
  EXPECT_EQ(read_file(other / "db"), before);
}

TEST_F(DatabaseTest, ServesFromAReadOnlyFolder) {
  Database::open(other / "db").add(dense, {{timed("a", 0.5)}});
  std::filesystem::permissions(other.path(), std::filesystem::perms(0555));
  const auto read_as_nobody = [&] {
    if (getuid() == 0) HONE_CHECK(setuid(65534) == 0);
    _exit(ranking(Database::open_read_only(other / "db")) == std::vector<std::string>{"a"} ? 0 : 1);
  };
  EXPECT_EXIT(read_as_nobody(), testing::ExitedWithCode(0), "");
  std::filesystem::permissions(other.path(), std::filesystem::perms(0700));
}

TEST_F(DatabaseTest, KeepsNoWriteAheadLogOnTheNetworkEvenForAFileThatWasCopiedThere) {
  add({timed("a", 0.5)});
  EXPECT_TRUE(exists(folder / "what?#%.db-wal"));
  // NFS, BeeGFS, GFS2, kAFS, PanFS, vboxsf, and one that is yet to be written.
  for (const std::string type :
       {"6969", "19830326", "01161970", "6b414653", "aad7aaea", "786f4256", "12345678"}) {
    SCOPED_TRACE(type);
    const std::filesystem::path shared = other / ("type-" + type);
    create_directory(shared);
    back_up(database, shared / "db");
    {
      const Database reader = Database::open_read_only(shared / "db");
      EXPECT_THAT(ranking(reader), ElementsAre("a"));
      EXPECT_FALSE(exists(shared / "db-wal"));
    }
    Database writer = Database::open(shared / "db");
    const Database reader = Database::open_read_only(shared / "db");
    EXPECT_THAT(ranking(reader), ElementsAre("a"));
    writer.add(dense, {{timed("b", 0.4)}});
    EXPECT_THAT(ranking(reader), ElementsAre("b", "a"));
    EXPECT_FALSE(exists(shared / "db-wal"));
  }
}

TEST_F(DatabaseTest, NoCheckpointRunsWhileAnotherConnectionWrites) {
  std::optional writer = Database::open(other / "db");
  const Database rival = Database::open(other / "db");
  // More than makes SQLite start a checkpoint by itself, which would take no write lock.
  const auto size_before = file_size(other / "db");
  writer->add(dense, {{timed(std::string(6 << 20, 's'), 0.5)}});
  const Transaction writing(rival.connection(), Transaction::Intent::write);
  writer.reset();
  EXPECT_EQ(file_size(other / "db"), size_before);
}

TEST_F(DatabaseTest, TheLogOfAWriterThatStaysDoesNotGrowForEver) {
  for (char letter = 'a'; letter < 'e'; ++letter) add({timed(std::string(9 << 20, letter), 0.5)});
  EXPECT_LT(file_size(folder / "what?#%.db-wal"), 20 << 20);
}

TEST_F(DatabaseTest, AWriterGivesUpWaitingAtItsDeadline) {
  Database hurried =
      Database::open(folder / "what?#%.db", {.deadline = std::chrono::steady_clock::now()});
  const Transaction writing(database.connection(), Transaction::Intent::write);
  EXPECT_THROW(hurried.add(dense, {{timed("a", 0.5)}}), DatabaseBusy);
}

/// The parameter is whether the database rests when its file goes.
class LostFileTest : public DatabaseTest, public testing::WithParamInterface<bool> {
 protected:
  LostFileTest() {
    writer.add(dense, {{timed("before", 0.5)}});
    writer.set_tracker_state("state");
    if (GetParam()) writer.rest();
  }

  void expect_after_one_more(const std::filesystem::path& stored,
                             const std::vector<std::string>& schedules) {
    writer.wake();
    writer.add(dense, {{timed("after", 0.6)}});
    EXPECT_THAT(notices, testing::Contains(HasSubstr("deleted or replaced")).Times(1));
    const Database reader = Database::open_read_only(stored);
    EXPECT_EQ(ranking(reader), schedules);
    EXPECT_EQ(reader.tracker_state(), "state");
    EXPECT_THAT(find_damage(reader), IsEmpty());
  }

  const std::filesystem::path file = other / "team/db";
  std::vector<std::string> notices;
  Database writer =
      Database::open(file, {.notify = [this](auto& text) { notices.push_back(text); }});
};
INSTANTIATE_TEST_SUITE_P(Resting, LostFileTest, testing::Bool());

TEST_P(LostFileTest, ADeletedFileComesBack) {
  std::filesystem::remove(file);
  expect_after_one_more(file, {"before", "after"});
}

TEST_P(LostFileTest, SoDoesItsFolder) {
  remove_all(file.parent_path());
  expect_after_one_more(file, {"before", "after"});
}

TEST_P(LostFileTest, AFileThatAnotherWriterMakesInItsPlaceGetsItsResults) {
  std::filesystem::remove(file);
  Database newcomer = Database::open(file);
  newcomer.add(dense, {{timed("theirs", 0.7)}});
  expect_after_one_more(file, {"before", "after", "theirs"});
}

TEST_P(LostFileTest, SoDoesOneThatIsMovedThere) {
  Database::open(other / "restored").add(dense, {{timed("theirs", 0.7)}});
  rename(other / "restored", file);
  expect_after_one_more(file, {"before", "after", "theirs"});
}

TEST_P(LostFileTest, AnotherKindOfFileIsLeftAlone) {
  write_file(file, "my notes");
  expect_after_one_more(other / "team/db.rescued", {"before", "after"});
  EXPECT_EQ(read_file(file), "my notes");
}

TEST_F(DatabaseTest, ResultsOutliveTheDeletionOfTheLog) {
  add({timed("a", 0.5)});
  std::filesystem::remove(folder / "what?#%.db-wal");
  add({timed("b", 0.6)});
  EXPECT_THAT(ranking(Database::open_read_only(folder / "what?#%.db")), ElementsAre("a", "b"));
}

TEST_F(DatabaseTest, RefusesOtherFilesUntouched) {
  Database::Connection(other / "foreign", Mode::create)
      .execute("PRAGMA journal_mode = WAL; CREATE TABLE mine (x)");
  Database::open(other / "newer").connection().execute("PRAGMA user_version = 99");
  write_file(other / "truncated",
             read_file(other / "newer").substr(0, 5000).replace(63, 1, "\x01"));
  write_file(other / "text", "These are my notes, and no database.");
  write_file(other / "byte", "x");
  const std::map<std::string, std::string> causes{{"foreign", "not a tuning database"},
                                                  {"newer", "newer Hone"},
                                                  {"truncated", "truncated"},
                                                  {"text", "not a tuning database"},
                                                  {"byte", "not a tuning database"}};
  for (const auto& cause : causes) {
    const std::filesystem::path path = other / cause.first;
    const std::string before = read_file(path);
    EXPECT_REFUSED(Database::open(path), cause.second);
    EXPECT_REFUSED(Database::open_read_only(path), cause.second);
    EXPECT_EQ(read_file(path), before);
  }
  EXPECT_EQ(files().size(), causes.size());
  EXPECT_REFUSED(Database::open(other.path()), "folder");
}

TEST_F(DatabaseTest, FourWritersAndAReaderShareANewFile) {
  {
    std::vector<std::jthread> threads;
    for (int writer = 0; writer < 4; ++writer) {
      threads.emplace_back([&, writer] {
        for (int i = 0; i < 25; ++i)
          Database::open(other / "db").add(dense, {{timed(fmt::format("{}.{}", writer, i), 0.5)}});
      });
    }
    for (int i = 0; i < 50; ++i) Database::open_read_only(other / "db").tasks(1);
  }
  EXPECT_EQ(Database::open_read_only(other / "db").tasks(1).at(0).records, 100);
}

}  // namespace
}  // namespace hone
