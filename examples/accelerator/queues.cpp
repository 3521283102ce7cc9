#include "queues.h"

#include <algorithm>
#include <deque>
#include <stdexcept>

namespace npu {
namespace {

/// For each queue, how many of the program's instructions reach up to one of that queue's.
using Marks = std::array<size_t, 3>;

struct Moment {
  int64_t cycle = 0;
  Marks after{};  ///< A vector clock: the last instruction of each queue that is sure to be over.

  void wait_for(const Moment& token) {
    cycle = std::max(cycle, token.cycle);
    for (size_t i = 0; i < after.size(); ++i) after[i] = std::max(after[i], token.after[i]);
  }
};

struct Access {
  Pad pad;
  int64_t first;
  int64_t count;
  bool writes;
};

std::vector<Access> accesses_of(const Dma& dma) {
  const int64_t rows = int64_t{dma.before} + dma.rows + dma.after;
  return {{dma.pad, dma.address, rows * dma.pitch, dma.is_store == 0}};
}

std::vector<Access> accesses_of(const Clear& clear) {
  return {{Pad::sums, clear.address, clear.count, true}};
}

std::vector<Access> accesses_of(const Product& product) {
  std::vector<Access> accesses;
  for (const Pad pad : {Pad::inputs, Pad::weights, Pad::sums}) {
    const auto index = static_cast<size_t>(pad);
    Access& access = accesses.emplace_back(Access{pad, product.start[index], 1, pad == Pad::sums});
    for (const auto& [count, step] : product.loops) {
      const int64_t reach = int64_t{count - 1} * step[index];
      access.first += std::min<int64_t>(reach, 0);
      access.count += std::abs(reach);
    }
  }
  return accesses;
}

std::vector<Access> accesses_of(const Vector& vector) {
  const int64_t tile = int64_t{vector.pixels} * vector.blocks;
  std::vector<Access> accesses{{Pad::sums, vector.address, tile, true}};
  for (int32_t i = 0; i < vector.step_count; ++i) {
    const Vector::Step& step = vector.steps.at(i);
    if (step.op == Vector::Op::read_tile) accesses.push_back({Pad::sums, step.a, tile, false});
    if (step.op == Vector::Op::read_block)
      accesses.push_back({Pad::sums, step.a, vector.blocks, false});
  }
  return accesses;
}

class Player {
 public:
  explicit Player(const Program& program) : program_(program) {
    for (size_t i = 0; i < program.size(); ++i)
      waiting_.at(static_cast<size_t>(program[i].queue())).push_back(i);
    for (size_t pad = 0; pad < uses_.size(); ++pad)
      uses_[pad].resize(entries_of(static_cast<Pad>(pad)));
  }

  Timeline play() {
    while (advance(0) || advance(1) || advance(2)) continue;
    for (const std::deque<size_t>& queue : waiting_) {
      if (!queue.empty())
        throw std::runtime_error("deadlock: no token comes for " + name(queue[0]));
    }
    return timeline_;
  }

 private:
  struct Uses {
    Marks written{};
    Marks used{};
  };

  std::string name(size_t number) const {
    return "instruction " + std::to_string(number) + " (" + to_text(program_[number]) + ")";
  }

  /// Runs the queue's next instruction, if its tokens are there.
  bool advance(size_t queue) {
    if (waiting_[queue].empty()) return false;
    const size_t number = waiting_[queue].front();
    const Instruction& instruction = program_[number];
    const auto has = [&](Tokens token) { return (instruction.tokens & token) != 0; };
    std::vector<std::deque<Moment>*> sources;
    if (has(waits_for_previous)) sources.push_back(&forward_[queue]);
    if (has(waits_for_next)) sources.push_back(&backward_[queue + 1]);
    if (std::ranges::any_of(sources, [](const auto* tokens) { return tokens->empty(); }))
      return false;

    Moment& now = now_[queue];
    for (std::deque<Moment>* tokens : sources) {
      now.wait_for(tokens->front());
      tokens->pop_front();
    }
    now.after[queue] = number + 1;
    for (const Access& access :
         std::visit([](const auto& work) { return accesses_of(work); }, instruction.work))
      record(access, queue, number);
    now.cycle += instruction.cycles();
    if (has(signals_previous)) backward_[queue].push_back(now);
    if (has(signals_next)) forward_[queue + 1].push_back(now);

    waiting_[queue].pop_front();
    timeline_.order.push_back(number);
    timeline_.cycles = std::max(timeline_.cycles, now.cycle);
    if (std::holds_alternative<Product>(instruction.work))
      timeline_.product_cycles += instruction.cycles();
    return true;
  }

  void record(const Access& access, size_t queue, size_t number) {
    const auto pad = static_cast<size_t>(access.pad);
    std::vector<Uses>& entries = uses_.at(pad);
    if (access.first < 0 || access.first + access.count > std::ssize(entries))
      throw std::runtime_error(name(number) + " reaches outside the " + pad_names[pad]);
    for (int64_t entry = access.first; entry < access.first + access.count; ++entry) {
      auto& [written, used] = entries[entry];
      const Marks& earlier = access.writes ? used : written;
      for (size_t other = 0; other < earlier.size(); ++other) {
        if (earlier[other] <= now_[queue].after[other]) continue;
        throw std::runtime_error("missing dependency: no token orders " + name(earlier[other] - 1) +
                                 " and " + name(number) + ", which share " + pad_names[pad] + "[" +
                                 std::to_string(entry) + "]");
      }
      used[queue] = number + 1;
      if (access.writes) written[queue] = number + 1;
    }
  }

  const Program& program_;
  std::array<std::deque<size_t>, 3> waiting_;
  std::array<Moment, 3> now_;
  // Entry `i` has the tokens between the queues `i - 1` and `i`.
  std::array<std::deque<Moment>, 4> forward_;
  std::array<std::deque<Moment>, 4> backward_;
  std::array<std::vector<Uses>, 3> uses_;
  Timeline timeline_;
};

}  // namespace

Timeline play_queues(const Program& program) { return Player(program).play(); }

}  // namespace npu
