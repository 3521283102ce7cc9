#include "tests/compiler/backends/cpu/amx_model.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#if defined(__x86_64__)

namespace hone {
namespace {

struct TileRegister {
  size_t rows = 0;
  size_t bytes = 0;
  std::array<std::array<uint32_t, 16>, 16> words{};
};

std::array<TileRegister, 8> tiles;

void require(bool holds, const char* fault) {
  if (holds) return;
  std::fputs(fault, stderr);
  std::abort();
}

TileRegister& tile(unsigned number) {
  require(number < tiles.size() && tiles.at(number).rows > 0, "AMX: the register has no shape\n");
  return tiles.at(number);
}

void load_shapes(const uint8_t* bytes) {
  const auto are_zero = [&](int from, int to) {
    return std::all_of(bytes + from, bytes + to, [](uint8_t byte) { return byte == 0; });
  };
  require(bytes[0] == 1 && are_zero(1, 16) && are_zero(32, 48) && are_zero(56, 64),
          "AMX: the palette is unknown, or a reserved byte is set\n");
  for (size_t i = 0; i < tiles.size(); ++i) {
    const TileRegister& made =
        tiles.at(i) = {bytes[48 + i], bytes[16 + 2 * i] + size_t{256} * bytes[17 + 2 * i]};
    require(made.rows <= 16 && made.bytes <= 64 && made.bytes % 4 == 0 &&
                (made.rows == 0) == (made.bytes == 0),
            "AMX: a shape is out of range\n");
  }
}

float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? 0 : value; }

uint32_t add_halves(uint32_t sum, uint32_t a, uint32_t b) {
  float total = flushed(std::bit_cast<float>(sum));
  for (const int shift : {0, 16}) {
    const auto half = [&](uint32_t word) {
      return flushed(std::bit_cast<float>(word >> shift << 16));
    };
    total = flushed(std::fma(half(a), half(b), total));
  }
  return std::bit_cast<uint32_t>(total);
}

uint32_t add_bytes(uint32_t sum, uint32_t a, bool a_has_sign, uint32_t b, bool b_has_sign) {
  for (const int shift : {0, 8, 16, 24}) {
    const auto byte = [&](uint32_t word, bool has_sign) {
      const uint32_t bits = word >> shift & 0xff;
      return has_sign && bits >= 128 ? bits - 256 : bits;
    };
    sum += byte(a, a_has_sign) * byte(b, b_has_sign);
  }
  return sum;
}

void multiply(TileRegister& sums, const TileRegister& a, const TileRegister& b, const auto& add) {
  require(&sums != &a && &sums != &b && &a != &b, "AMX: a register is named twice\n");
  require(sums.rows == a.rows && sums.bytes == b.bytes && a.bytes == 4 * b.rows,
          "AMX: the shapes of a product differ\n");
  for (size_t m = 0; m < sums.rows; ++m) {
    for (size_t k = 0; k < b.rows; ++k) {
      for (size_t n = 0; n < sums.bytes / 4; ++n)
        sums.words[m][n] = add(sums.words[m][n], a.words[m][k], b.words[k][n]);
    }
  }
}

/// The fields of an instruction with a VEX prefix of three bytes.
struct Decoded {
  enum Prefix : uint8_t { none, x66, xf3, xf2 };

  Prefix prefix;
  unsigned opcode, reg, rm, vvvv;
  bool has_memory;
  uint8_t* base = nullptr;  ///< With the displacement.
  int64_t index = 0;        ///< Times its scale.
  int length = 5;
};

Decoded decode(const uint8_t* code, const greg_t* registers) {
  require(code[0] == 0xc4 && (code[1] & 0x1f) == 2, "an illegal instruction is none of AMX's\n");
  constexpr std::array<int, 16> places{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                       REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                       REG_R12, REG_R13, REG_R14, REG_R15};
  const unsigned high = ~code[1];
  const unsigned mod = code[4] >> 6;
  Decoded made{static_cast<Decoded::Prefix>(code[2] & 3),
               code[3],
               (code[4] >> 3 & 7U) | (high >> 4 & 8),
               (code[4] & 7U) | (high >> 2 & 8),
               ~code[2] >> 3 & 15U,
               mod != 3};
  if (!made.has_memory) return made;
  unsigned base = made.rm;
  if (base % 8 == 4) {
    const uint8_t sib = code[made.length++];
    const unsigned index = (sib >> 3 & 7U) | (high >> 3 & 8);
    base = (sib & 7U) | (high >> 2 & 8);
    if (index != 4) made.index = registers[places.at(index)] * (1 << (sib >> 6));
  }
  require(mod < 2 && (mod == 1 || base % 8 != 5), "the model lacks this form of address\n");
  made.base = std::bit_cast<uint8_t*>(registers[places.at(base)]);
  if (mod == 1) made.base += static_cast<int8_t>(code[made.length++]);
  return made;
}

void carry_out(const Decoded& it) {
  using enum Decoded::Prefix;
  if (it.opcode == 0x49 && it.prefix == none) {
    tiles = {};
    if (it.has_memory) load_shapes(it.base + it.index);
  } else if (it.opcode == 0x49 && it.prefix == xf2) {
    tile(it.reg).words = {};
  } else if (it.opcode == 0x4b && (it.prefix == xf2 || it.prefix == xf3)) {
    TileRegister& moved = tile(it.reg);
    uint8_t* memory = it.base;
    for (auto& row : std::span(moved.words).first(moved.rows)) {
      if (it.prefix == xf2) std::memcpy(row.data(), memory, moved.bytes);
      if (it.prefix == xf3) std::memcpy(memory, row.data(), moved.bytes);
      memory += it.index;
    }
  } else if (it.opcode == 0x5c && it.prefix == xf3) {
    multiply(tile(it.reg), tile(it.rm), tile(it.vvvv), add_halves);
  } else {
    require(it.opcode == 0x5e, "the model lacks this instruction\n");
    multiply(tile(it.reg), tile(it.rm), tile(it.vvvv), [&](uint32_t sum, uint32_t a, uint32_t b) {
      return add_bytes(sum, a, it.prefix == xf2 || it.prefix == xf3, b,
                       it.prefix == xf2 || it.prefix == x66);
    });
  }
}

void on_illegal_instruction(int /*signal*/, siginfo_t* info, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const Decoded instruction = decode(static_cast<const uint8_t*>(info->si_addr), registers);
  carry_out(instruction);
  registers[REG_RIP] += instruction.length;
}

}  // namespace

AmxModel::AmxModel() {
  struct sigaction action{};
  action.sa_sigaction = on_illegal_instruction;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, &before_);
}

AmxModel::~AmxModel() { sigaction(SIGILL, &before_, nullptr); }

bool AmxModel::is_released() {
  return std::ranges::all_of(tiles, [](const TileRegister& each) { return each.rows == 0; });
}

}  // namespace hone

#endif
