#include "instructions.h"

#include <cstring>
#include <sstream>
#include <stdexcept>

namespace npu {
namespace {

template <typename Fields>
void append(std::string& code, const Fields& fields) {
  static_assert(std::has_unique_object_representations_v<Fields>);
  code.append(reinterpret_cast<const char*>(&fields), sizeof fields);
}

template <typename Fields>
Fields take(std::string_view& code) {
  Fields fields{};
  if (code.size() < sizeof fields) throw std::runtime_error("the code ends within an instruction");
  std::memcpy(&fields, code.data(), sizeof fields);
  code.remove_prefix(sizeof fields);
  return fields;
}

int64_t cycles_of(const Dma& dma) {
  const int64_t row_bytes = int64_t{dma.columns} * size_of(dma.element);
  return dma_start_cycles + dma.before + dma.after +
         dma.rows * ((row_bytes + dma_bytes_per_cycle - 1) / dma_bytes_per_cycle);
}

int64_t cycles_of(const Clear& clear) { return clear.count; }

int64_t cycles_of(const Product& product) {
  int64_t cycles = 1;
  for (const Product::Loop& loop : product.loops) cycles *= loop.count;
  return cycles;
}

int64_t cycles_of(const Vector& vector) {
  return int64_t{vector.pixels} * vector.blocks * vector.step_count;
}

void print(std::ostream& out, const Dma& dma) {
  out << "dma " << pad_names.at(static_cast<size_t>(dma.pad)) << '[' << dma.address << "] "
      << (dma.is_store != 0 ? "to" : "from") << " buffer" << dma.buffer << '[' << dma.offset
      << "], " << dma.rows << " by " << dma.columns;
  if (dma.before + dma.after > 0) out << ", padded by " << dma.before << " and " << dma.after;
}

void print(std::ostream& out, const Clear& clear) {
  out << "clear sums[" << clear.address << "], " << clear.count;
}

void print(std::ostream& out, const Product& product) {
  out << "product sums[" << product.start[2] << "] += inputs[" << product.start[0] << "] * weights["
      << product.start[1] << "], loops";
  for (const Product::Loop& loop : product.loops) out << ' ' << loop.count;
}

void print(std::ostream& out, const Vector& vector) {
  out << "vector sums[" << vector.address << "], " << vector.pixels << " by " << vector.blocks
      << ", " << vector.step_count << " steps";
}

}  // namespace

Queue Instruction::queue() const {
  if (const Dma* dma = std::get_if<Dma>(&work))
    return dma->pad == Pad::sums ? Queue::store : Queue::load;
  return std::holds_alternative<Vector>(work) ? Queue::store : Queue::compute;
}

int64_t Instruction::cycles() const {
  return std::visit([](const auto& each) { return cycles_of(each); }, work);
}

std::string encode(const Program& program) {
  std::string code;
  for (const auto& [work, tokens] : program) {
    append(code, static_cast<int32_t>(work.index()));
    append(code, tokens);
    std::visit([&](const auto& fields) { append(code, fields); }, work);
  }
  return code;
}

Program decode(std::string_view code) {
  Program program;
  while (!code.empty()) {
    const auto kind = take<int32_t>(code);
    const auto tokens = take<int32_t>(code);
    switch (kind) {
      case 0:
        program.push_back({take<Dma>(code), tokens});
        break;
      case 1:
        program.push_back({take<Clear>(code), tokens});
        break;
      case 2:
        program.push_back({take<Product>(code), tokens});
        break;
      case 3:
        program.push_back({take<Vector>(code), tokens});
        break;
      default:
        throw std::runtime_error("the code has an unknown instruction");
    }
  }
  return program;
}

std::string to_text(const Instruction& instruction) {
  const auto queue = static_cast<size_t>(instruction.queue());
  std::ostringstream out;
  out << queue_names.at(queue) << ": ";
  std::visit([&](const auto& each) { print(out, each); }, instruction.work);
  const auto note = [&](Tokens token, const char* verb, size_t other) {
    if ((instruction.tokens & token) != 0) out << "; " << verb << ' ' << queue_names.at(other);
  };
  note(waits_for_previous, "waits for", queue - 1);
  note(waits_for_next, "waits for", queue + 1);
  note(signals_previous, "signals", queue - 1);
  note(signals_next, "signals", queue + 1);
  return out.str();
}

}  // namespace npu
